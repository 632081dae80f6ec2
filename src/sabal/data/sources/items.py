"""The images of a source before they are decoded, and what has been learnt about them on the way."""

import math
import os
import re
import unicodedata
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sabal.data.images.opening import Source
from sabal.data.images.planes import Unreadable, channel_axis
from sabal.data.packed import TEST, TRAIN, VAL
from sabal.data.sources.listing import NO_FILE, Stamp
from sabal.errors import SabalError, some
from sabal.problems.problem import Label, Marked
from sabal.records.datasets import Skipped

SPLIT_NAMES = {"train": TRAIN, "training": TRAIN, "test": TEST, "testing": TEST}
SPLIT_NAMES |= {"val": VAL, "valid": VAL, "validation": VAL}
_INVISIBLE = dict.fromkeys([0, 0x200B, 0xFEFF])
_MOST_FILE_BYTES = 2**31
_UNOPENED = "cannot be opened"

# Why a file or a row was left out, as the manifest has it. Most go on with the name of a table, a folder or a pattern.
NO_ROW = "no row in"
NO_LABEL = "no label in"
NO_IMAGE = "no such image, though listed in"
NO_CLASS = "not in a class's folder"
UNLABELLED = "no class in the folder"
MASK = "a mask of another image"
COPY = "a second copy, in the folder"
EXCLUDED = "excluded by"
UNCHOSEN = "not chosen"
_SENTENCES = {
    NO_ROW: ("image has no row in", "images have no row in"),
    NO_LABEL: ("image has no label in", "images have no label in"),
    NO_IMAGE: ("image is missing, though listed in", "images are missing, though listed in"),
    NO_CLASS: ("image is not in a class's folder", "images are not in a class's folder"),
    UNLABELLED: ("image has no class in the folder", "images have no class in the folder"),
    MASK: ("file is a mask of another image", "files are masks of other images"),
    COPY: ("image is a second copy, in the folder", "images are second copies, in the folder"),
    UNCHOSEN: ("image is of none of the chosen classes", "images are of none of the chosen classes"),
    EXCLUDED: ("image matches the pattern", "images match the pattern"),
}


class Location(NamedTuple):
    """A whole file, some bytes of one, or a row of a .npy file."""

    path: str
    start: int = 0
    size: int | None = None
    row: int | None = None

    def read(self) -> Source:
        if self.row is not None:
            return np.ascontiguousarray(image_array(self.path)[self.row])
        try:
            file = os.open(self.path, os.O_RDONLY | os.O_NONBLOCK)  # not blocking, in case it is a pipe
            try:
                return self._bytes_of(file)
            finally:
                os.close(file)
        except OSError as error:
            raise Unreadable(f"{_UNOPENED} ({error.strerror})") from None

    def _bytes_of(self, file: int) -> bytes:
        """Without Python's file objects, whose calls to the system cost more than reading a small image."""
        size = os.fstat(file).st_size if self.size is None else self.size
        if size > _MOST_FILE_BYTES:
            raise Unreadable("larger than 2 GB, which is sabal's limit")
        content = b""
        while len(content) < size and (more := os.pread(file, size - len(content), self.start + len(content))):
            content += more
        return content


def require_opened(file: str, note: str, stamp: Stamp | None) -> None:
    """A file that is there and cannot be opened may open tomorrow, so no result that lacks it may be stored."""
    if note.startswith(_UNOPENED) and stamp != NO_FILE:
        raise SabalError(
            f"{file} {note}. If its drive was away, run again; otherwise mend its permissions or remove it"
        )


def content_of(file: str, places: dict[str, Location]) -> bytes:
    """For a look ahead of decoding, which will say what is wrong with a file that gives nothing here."""
    try:
        content = places[file].read()
    except Unreadable as why:
        require_opened(file, str(why), None)
        return b""
    return content if isinstance(content, bytes) else content.tobytes()


@cache
def image_array(path: str) -> NDArray[Any]:
    """As N × height × width × channels, whichever way it was stored."""
    array = np.asarray(np.load(Path(path), mmap_mode="r"))  # indexing a memmap costs microseconds each time
    if array.ndim == 4 and channel_axis(array.shape[1:]) == 0:
        return array.transpose(0, 2, 3, 1)
    return array[..., None] if array.ndim == 3 else array


@dataclass(frozen=True)
class Files:
    """The images of a folder or an archive, by their paths below it."""

    source: Path
    places: dict[str, Location]
    folders: list[str]
    set_aside: list[str]  # what is excluded, masks and copies, which a table may still name


@dataclass(slots=True)
class Item:
    file: str
    location: Location
    label: str  # its class, or else its `value` in words
    split: int | None = None  # if the source gives it
    group: str | None = None
    metadata: tuple[str, ...] = ()  # its cells in the columns of `by`
    value: Marked | float | None = None

    @classmethod
    def of(cls, file: str, location: Location, label: Label, split: int | None) -> "Item":
        if isinstance(label, str):
            return cls(file, location, label, split)
        words = repr(label) if isinstance(label, float) else "|".join(sorted(label.present))
        return cls(file, location, words, split, value=label)

    @property
    def target(self) -> Label:
        return self.label if self.value is None else self.value


@dataclass
class Findings:
    """For the manifest, the terminal and the report."""

    skipped: list[Skipped] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    unchosen: int = 0  # images that `classes` leaves out
    label_column: str = ""
    metadata_names: list[str] = field(default_factory=list)
    of_duplicates: list[str] = field(default_factory=list)  # for the terminal alone, as the report's audit says more


def left_out(skipped: list[Skipped]) -> list[str]:
    """A sentence for each cause."""
    return [f"{counted_out(cause, len(files))}: {some(files)}." for cause, files in by_cause(skipped).items()]


def by_cause(skipped: list[Skipped]) -> dict[str, list[str]]:
    files = defaultdict(list)
    for file, _, why in skipped:
        has_name = why.startswith(tuple(_SENTENCES))  # of a table or a folder, which may have brackets of its own
        cause = re.sub(r" \(row \d+\)$", "", why) if has_name else why.partition(" (")[0]
        files[cause].append(file or "(blank)")
    return files


def counted_out(cause: str, count: int) -> str:
    for start, (one, several) in _SENTENCES.items():
        if cause.startswith(start):
            rest = cause.removeprefix(start)
            return f"1 {one}{rest}, and was left out" if count == 1 else f"{count:,} {several}{rest}, and were left out"
    return f"1 file was left out ({cause})" if count == 1 else f"{count:,} files were left out ({cause})"


def tidy(text: str) -> str:
    """Without what cannot be seen: stray spaces, empty characters, and how an accent is encoded."""
    return " ".join(unicodedata.normalize("NFC", text).translate(_INVISIBLE).split())


def folded(text: str) -> str:
    """The same for spellings that look alike but for their case."""
    return tidy(text).casefold()


def spread(names: list[str], count: int) -> list[str]:
    """At most `count` of them, from first to last, for a look that stays cheap however many there are."""
    return names[:: math.ceil(len(names) / count) or 1]


def natural_order(name: str) -> tuple[list[str | int], str]:
    """Puts 2 before 10."""
    parts = re.split(r"([0-9]{1,100})", name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name


def commonest_spellings(labels: Counter[str], findings: Findings) -> dict[str, str]:
    """For each label, among those that differ from it only in case or surrounding spaces."""
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    for label, count in sorted(labels.items()):
        spellings[folded(label)][label] = count
    chosen: dict[str, str] = {}
    for counts in spellings.values():
        name = tidy(counts.most_common(1)[0][0])
        chosen |= dict.fromkeys(counts, name)
        if len(counts) > 1:
            findings.notes.append(f'The labels {some(map(repr, counts))} were taken as one class, "{name}".')
    return chosen
