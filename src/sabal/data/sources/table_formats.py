"""The rows of a table's file, in each of the ways in which it could be read."""

import csv
import io
import json
import zipfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from sabal.data.sources.items import folded
from sabal.data.sources.listing import IMAGE_SUFFIXES, suffix_of
from sabal.errors import SabalError, suggest

SPACES = " "
Rows = Iterator[list[str]]


def delimited(path: Path, is_file: Callable[[str], bool]) -> dict[str, Rows]:
    """By delimiter, the least likely to be part of a cell first."""
    text = _text(path)
    readings = {delimiter: _rows(path, io.StringIO(text), delimiter) for delimiter in "\t;,|"}
    aligned = ("" if line.startswith("#") else " ".join(line.split()) for line in io.StringIO(text))
    return readings | {SPACES: (_with_whole_name(row, is_file) for row in _rows(path, aligned, SPACES))}


def sheets(path: Path, wanted: str | None) -> dict[str, Rows]:
    import openpyxl

    try:
        book = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
    except (zipfile.BadZipFile, KeyError, OSError):
        raise SabalError(f"{path.name} is damaged, has a password or is not a workbook; save it again") from None
    found = {sheet.title: sheet for sheet in book.worksheets if wanted is None or folded(sheet.title) == folded(wanted)}
    if wanted and not found:
        raise SabalError(f'{path.name}: no sheet "{wanted}"; {suggest(wanted, book.sheetnames)}')
    for sheet in found.values():
        sheet.reset_dimensions()  # some programs record too small a size, which would cut the table short
    return {name: (list(map(_as_text, row)) for row in sheet.values) for name, sheet in found.items()}


def json_records(path: Path) -> dict[int, dict[str, str]]:
    """By their numbers: an object on each line, or a list of them."""
    text = _text(path)
    is_list = text.lstrip().startswith("[")
    expected = 'expected an object for each image, like {"file_name": "1.png", "label": "cat"}, one on each line'
    values = {}
    for number, line in enumerate([text] if is_list else text.split("\n"), 1):
        try:
            if line.strip():
                values[number] = json.loads(line)
        except json.JSONDecodeError as error:
            raise SabalError(f"{path.name}: line {number + error.lineno - 1}: {error.msg}; {expected}") from None
    records = dict(enumerate(values[1], 1)) if is_list else values
    for number, record in records.items():
        if not isinstance(record, dict):
            raise SabalError(f"{path.name}: row {number} is {json.dumps(record)[:40]}; {expected}")
    return {number: {key.strip(): _as_text(each) for key, each in record.items()} for number, record in records.items()}


def _text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise SabalError(f'{path.name} is not UTF-8 text; save it as "CSV UTF-8" or as .xlsx') from None


def _rows(path: Path, lines: Iterable[str], delimiter: str) -> Rows:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    line = 0
    try:
        for row in reader:
            yield row
            line = reader.line_num
    except csv.Error as error:
        raise SabalError(f"{path.name}: line {line + 1}: {error}; is a quotation mark left open?") from None


def _with_whole_name(row: list[str], is_file: Callable[[str], bool]) -> list[str]:
    """Puts `leaf (1).png` together again, at the start of a row that was split at its spaces."""
    end = next((index for index, cell in enumerate(row, 1) if suffix_of(cell) in IMAGE_SUFFIXES), 0)
    return [name, *row[end:]] if end > 1 and is_file(name := " ".join(row[:end])) else row


def _as_text(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, list):
        return "|".join(map(_as_text, value))
    if value is None or value != value:  # or NaN, which Python's JSON allows
        return ""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
