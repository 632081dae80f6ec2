"""Failures that the user can act on."""

import errno
import re
import traceback
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path

OWN_CODE_FOLDER = "sabal-code-"  # starts the name of the folder from which a user's code runs
_MOST_CHOICES_LISTED = 25


class SabalError(Exception):
    """Says what was found, where, and what to do. It is shown without a traceback."""


class ConfigError(SabalError):
    """A mistake in the config at `place`, a path of keys below the part that was being used."""

    def __init__(self, *place: str | int, message: str) -> None:
        super().__init__(message)
        self.place = place


class InputChanged(SabalError):
    """A job found other files than those that it was planned for, and has stored nothing."""


class Purged(SabalError):
    """A job found that a file of the cache is missing or damaged."""


class Diverged(SabalError):
    """The loss or the weights stopped being finite."""


class NeedsNewProcess(Exception):
    """The card cannot be used from this process any more, through no fault of the task."""


class Interrupted(Exception):
    """The job was told to stop, and has saved its progress."""


def explain(error: Exception) -> str:
    if isinstance(error, SabalError):
        return str(error)
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return f"the disk is full ({error}). Free some space and run again; finished work is kept."
    if type(error).__name__ == "OutOfMemoryError" or re.search(r"CUDA error: out of memory|_ALLOC_FAILED", str(error)):
        return (
            "the GPU ran out of memory. Halve batch_size, lower the dataset's size or choose a smaller model; on a "
            "cluster, ask for a larger card with gpu_model, or for several with gpu, in the profile.\n"
            f"  {'. '.join(str(error).split('. ')[:3])}"
        )
    if own := [frame for frame in traceback.extract_tb(error.__traceback__) if OWN_CODE_FOLDER in frame.filename]:
        lines = (f"  {Path(frame.filename).name}, line {frame.lineno}: {frame.line}" for frame in own)
        return "\n".join([f"{type(error).__name__}: {error}", *lines])
    return f"{type(error).__name__}: {error}\n\n{''.join(traceback.format_exception(error))}"


def some(names: Iterable[str], most: int = 5) -> str:
    listed = list(names)
    return ", ".join(listed[:most]) + (f" and {len(listed) - most:,} more" if len(listed) > most else "")


def suggest(found: str, choices: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest choice, or else all of them."""
    spellings = {choice.casefold(): choice for choice in choices}
    if nearest := get_close_matches(found.casefold(), spellings, n=1):
        return f'did you mean "{spellings[nearest[0]]}"?'
    listed = list(spellings.values())
    more = ", ..." if len(listed) > _MOST_CHOICES_LISTED else ""
    return f"choose from {', '.join(listed[:_MOST_CHOICES_LISTED])}{more}"


def without_secrets(text: str) -> str:
    """Takes passwords and signed queries out of the URLs in a message, which may reach the report."""
    return re.sub(r"(://[^\s?]+)\?\S*?(?=:?(\s|$))", r"\1", re.sub(r"(?<=://)[^/\s]*@", "", text))
