"""The works that a methods paragraph cites."""

import re
from functools import cache
from pathlib import Path


class Bibliography:
    def __init__(self, silent: bool = False) -> None:
        self._is_silent = silent
        self._cited: set[str] = set()

    def cite(self, key: str | None) -> str:
        """What follows the thing that is cited. A work is cited once."""
        if key is None or key in self._cited or self._is_silent:
            return ""
        self._cited.add(key)
        return f" [{key}]"

    @property
    def bibtex(self) -> str:
        return "\n\n".join(_entries()[key] for key in sorted(self._cited)) + "\n"


@cache
def _entries() -> dict[str, str]:
    text = (Path(__file__).parent / "page/references.bib").read_text("utf-8")
    return {found[1]: found[0] for found in re.finditer(r"(?ms)^@\w+\{(\w+),.*?^\}", text)}
