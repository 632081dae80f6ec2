"""Something that the reader should know, with what to do about it."""

from typing import NamedTuple


class Finding(NamedTuple):
    kind: str
    text: str
    advice: str
    lines: str = ""  # of config, or names of files, to copy
    experiment: str | None = None  # that it is about
