"""Reading a table of labels as people save it: with a title above its header, or with no header at all."""

import re
import statistics
from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from sabal.config.schema import Labels
from sabal.data.sources.items import folded
from sabal.data.sources.label_kinds import is_number
from sabal.data.sources.listing import IMAGE_SUFFIXES, suffix_of
from sabal.data.sources.table_formats import SPACES, Rows, delimited, json_records, sheets
from sabal.errors import SabalError, some, suggest

MOST_TABLE_BYTES = 2 * 10**9
_ROWS_ABOVE_HEADER = 50
_USUAL_NAMES = {  # the second names count only where there is none of the first
    "image": (
        ("image", "file", "filename", "path", "filepath", "imageid", "imagename", "imagepath", "img", "id"),
        ("fname", "imagefile", "imagefilename", "imgpath", "imgname"),
    ),
    "label": (("label", "class", "category", "target"), ("labels", "classname", "labelname"), ("classid", "labelid")),
}


@dataclass(frozen=True)
class Table:
    name: str
    header: list[str]  # 1, 2 and so on, if it has none
    rows: list[tuple[int, list[str]]]  # with their numbers as a spreadsheet shows them; as long as the header
    has_header: bool = True

    def column(self, role: str, name: str) -> int:
        """The column called `name`, or else the one with that number."""
        found = self.find(role, name)
        if found is not None:
            return found
        if name.isdecimal():
            if 1 <= int(name) <= len(self.header):
                return int(name) - 1
            raise SabalError(f"{self.name} has no column {name}; its columns are counted from 1 to {len(self.header)}")
        raise SabalError(f'{self.name}: no column "{name}"; {self.choices(name)}')

    def find(self, role: str, name: str | None = None) -> int | None:
        """The column called `name`, or else the only one with a usual name for its role."""
        found = _matches(self.header, role, name)
        if len(found) > 1:
            names = some(f'"{self.header[index]}" ({index + 1})' for index in found)
            raise SabalError(
                f"{self.name}: the {role} could be any of the columns {names}; give one name or number as labels.{role}"
            )
        return found[0] if found else None

    def choices(self, name: str = "") -> str:
        """The end of a message that asks for a column."""
        if self.has_header:
            return suggest(name, filter(None, self.header))
        columns = (f"{number} ({some(self.values(index), 3)})" for index, number in enumerate(self.header))
        return f"it has no header, so choose a number from {some(columns, 10)}"

    def values(self, column: int) -> list[str]:
        """The different ones, in their order."""
        return [value for value in dict.fromkeys(row[column].strip() for _, row in self.rows) if value]


@dataclass(frozen=True)
class _Reading:
    """A sheet, or the text split at one delimiter."""

    name: str
    top: list[list[str]]
    rest: Rows
    header: int | None  # its index in `top`
    fit: int  # how many of the image's and the label's columns the header has
    with_images: list[int]  # the rows of `top` that have an image and something else


def read_table(path: Path, wanted: Labels, is_file: Callable[[str], bool], name: str) -> Table:
    """`is_file` says whether a cell names one of the images, which is how rows are told from a header."""
    if path.stat().st_size > MOST_TABLE_BYTES:
        raise SabalError(f"{name} is larger than 2 GB, which is sabal's limit for a table")
    if path.suffix.lower() in (".jsonl", ".ndjson", ".json"):
        records = json_records(path)
        keys = list(dict.fromkeys(key for record in records.values() for key in record))
        table = Table(name, keys, [(n, [record.get(key, "") for key in keys]) for n, record in records.items()])
    elif path.suffix.lower() in (".xlsx", ".xlsm"):
        readings = [_reading(sheet, rows, wanted, is_file) for sheet, rows in sheets(path, wanted.sheet).items()]
        labelled = [each for each in readings if each.fit == 2] or [each for each in readings if each.with_images]
        if len(labelled) > 1:
            titles = some(sorted(each.name for each in labelled))
            raise SabalError(f"{name}: the sheets {titles} all have labels; name one as labels.sheet")
        table = _table(name, max(labelled or readings, key=_promise), is_text=False)
    else:
        readings = [_reading(mark, rows, wanted, is_file) for mark, rows in delimited(path, is_file).items()]
        table = _table(name, max(readings, key=_promise), is_text=True)
    if not table.rows:
        raise SabalError(f"{name} is empty" + (f", but for {some(table.header)}" if any(table.header) else ""))
    return table


def squashed(name: str) -> str:
    return re.sub(r"[\s_-]+", "", folded(name))


def _matches(header: list[str], role: str, name: str | None) -> list[int]:
    if exact := [index for index, cell in enumerate(header) if cell.strip() == name]:
        return exact
    for names in [(squashed(name),)] if name else _USUAL_NAMES[role]:
        if found := [index for index, cell in enumerate(header) if squashed(cell) in names]:
            return found
    return []


def _reading(name: str, rows: Rows, wanted: Labels, is_file: Callable[[str], bool]) -> _Reading:
    """The header is the first row that has both columns, or else the likeliest above the first row with an image."""
    top = list(islice(rows, _ROWS_ABOVE_HEADER))
    fits, with_images = [], []
    for index, row in enumerate(top):
        has_file_name = any(suffix_of(cell.strip()) in IMAGE_SUFFIXES for cell in row)
        has_image, has_label = (False, False) if has_file_name else _names_columns(row, wanted)
        fits.append(has_image + has_label)
        if len(row) > 1 and not has_image and (has_file_name or any(map(is_file, row))):
            with_images.append(index)
    if 2 in fits:
        return _Reading(name, top, rows, fits.index(2), 2, with_images)
    above = [index for index in range(with_images[0] if with_images else len(top)) if _filled(top[index])]
    if with_images:
        body = [top[index] for index in with_images]
        above = [index for index in above if _filled(top[index]) > 1 and (fits[index] or _could_head(top[index], body))]
        above.reverse()  # of equals, the nearest
    header = max(above, key=lambda index: (fits[index], _filled(top[index])), default=None)
    return _Reading(name, top, rows, header, 0 if header is None else fits[header], with_images)


def _names_columns(row: list[str], wanted: Labels) -> tuple[bool, bool]:
    """Whether it has the names of the image's column and of the label's. A column's number could be in any row."""
    image, label = wanted.image, wanted.label[0] if wanted.label else None

    def has(role: str, name: str | None) -> bool:
        is_position = name and name.isdecimal() and "0" not in (image, label)  # pandas calls columns 0 and 1
        return not is_position and bool(_matches(row, role, name))

    return has("image", image), has("label", label)


def _could_head(row: list[str], body: list[list[str]]) -> bool:
    """Not a row whose image is missing, which has numbers or the labels of other rows."""
    recurs = any(cell.strip() and cell == other for each in body for cell, other in zip(row, each, strict=False))
    return not recurs and not is_number(row[-1])


def _filled(row: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _promise(reading: _Reading) -> tuple[bool, int, bool, int, int]:
    """Titles and names have spaces too, so a reading by spaces must find more images than any other."""
    is_marked = reading.name != SPACES
    width = 0 if reading.header is None else _filled(reading.top[reading.header])
    return reading.fit == 2 and is_marked, len(reading.with_images), is_marked, reading.fit, width


def _table(name: str, reading: _Reading, is_text: bool) -> Table:
    top, is_aligned = reading.top, is_text and reading.name == SPACES
    if reading.header is not None:
        start, header = reading.header + 1, [cell.strip() for cell in top[reading.header]]
    elif reading.with_images:
        widths = [len(top[index]) for index in reading.with_images]
        width = statistics.mode(widths) if is_text else max(widths)
        start = next(index for index, row in enumerate(top) if _filled(row) > 1 or index in reading.with_images)
        header = [str(number) for number in range(1, width + 1)]
    else:
        return Table(name, [], [])
    table = Table(name, header, [], reading.header is not None)
    others = "the header" if table.has_header else "the others"
    for number, row in enumerate(chain(top[start:], reading.rest), start + 1):
        if is_text and _filled(row[len(header) :]):
            raise SabalError(f"{name}: row {number} has more cells than {others}; put its text in quotes")
        if is_aligned and 1 < len(row) < len(header):
            raise SabalError(
                f"{name}: row {number} has fewer cells than {others}, and with spaces between them it is not clear "
                "which are missing; put text that has spaces in quotes, or put commas between the columns"
            )
        if _filled(row):
            table.rows.append((number, [*row, *[""] * len(header)][: len(header)]))
    return table
