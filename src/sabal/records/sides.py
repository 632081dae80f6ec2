"""results/splits/<dataset>.csv: the side that each image is on, which is train, val or test."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from sabal.config.study import Packing
from sabal.errors import SabalError, suggest
from sabal.files import from_cell, write_csv

SIDES = ("train", "val", "test")  # from the one that a model knows best
GIVEN = "the source"  # `dealt_by` of a validation or test image that came as one
USUAL_SHARE = 0.15


class Side(NamedTuple):
    """A row. Only its first two cells must be filled."""

    file: str
    split: str
    moved_from: str = ""  # if it had to follow a duplicate or its group
    content: str = ""
    dealt_by: str = ""
    source: str = ""  # as the config names it, by which a renamed dataset finds its file


def dealt_by(packing: Packing) -> str:
    """The settings that ask for other splits when they change."""
    val, test = (USUAL_SHARE if share is None else share for share in (packing.val, packing.test))
    words = [f"val={val:g} test={test:g} seed={packing.seed}"]
    if packing.labels and (group := (packing.labels.group or "none").casefold()) != "none":
        words.append(f"group={group}")
    if packing.group_from_name:
        words.append(f"group_from_name={packing.group_from_name}")
    return " ".join(words)


def content_cell(fingerprint: bytes) -> str:
    """With a letter in front, since a spreadsheet would take 12e34 for a number."""
    return f"x{fingerprint[:10].hex()}"


def as_read(text: str) -> str:
    """What is left of a text that has been written to the file and read again."""
    return from_cell(text.encode(errors="backslashreplace").decode())


def write_sides(path: Path, sides: Iterable[Side]) -> None:
    write_csv(path, Side._fields, sides)


def read_sides(path: Path, content: bytes | None = None) -> list[Side]:
    """As sabal wrote it or a spreadsheet saved it. A row without a split is passed over, as is a skipped file's."""
    sides: dict[tuple[str, str, str], Side] = {}
    for number, (file, split, moved_from, hashed, dealer, source) in _rows(path, content):
        if (split := split.strip().lower()) in ("", "skipped"):
            continue
        if split not in SIDES:
            raise SabalError(f'{path}: row {number}: "{split}" is not a split; {suggest(split, SIDES)}')
        side = Side(as_read(file), split, moved_from, hashed, dealer, source)
        if (other := sides.setdefault((side.file, hashed, dealer), side)).split != split:
            raise SabalError(f"{path}: row {number}: {file} is in both {other.split} and {split}; remove one row")
    return list(sides.values())


def _rows(path: Path, content: bytes | None) -> Iterator[tuple[int, tuple[str, ...]]]:
    """A name that another encoding has garbled does no harm, as its image is known by its content."""
    content = path.read_bytes() if content is None else content
    text = content.decode("utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig", "replace")
    top = re.split("[\r\n]", text[:1000])[0]
    rows = csv.reader(io.StringIO(text, newline=""), delimiter=max(",;\t", key=top.count), strict=True)
    number, advice = 1, "Mend or restore the file, or delete it to deal the splits afresh"
    try:
        header = [cell.strip().lower() for cell in next(rows, [])]
        if not {"file", "split"} <= set(header):
            raise SabalError(f'{path}: its first row does not name the columns "file" and "split". {advice}')
        cells = itemgetter(*(header.index(name) if name in header else -1 for name in Side._fields))
        for number, row in enumerate(rows, 2):
            if any(row) and len(row) <= header.index("split"):
                raise SabalError(f"{path}: row {number} has too few cells. {advice}")
            yield number, cells(row + [""] * len(header))
    except csv.Error as error:
        raise SabalError(f"{path}: after row {number}: {error}. {advice}") from None
