"""Reading a table of labels as people save it: CSV, TSV or xlsx, perhaps with a title above its header."""

import csv
import io
import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from sabal.data.sources.items import folded
from sabal.errors import SabalError, some, suggest

MOST_TABLE_BYTES = 2 * 10**9
_ROWS_ABOVE_HEADER = 50
_USUAL_NAMES = {
    "image": ("image", "file", "filename", "path", "filepath", "imageid", "imagename", "imagepath", "img", "id"),
    "label": ("label", "class", "category", "target"),
}


@dataclass(frozen=True)
class Table:
    name: str
    header: list[str]
    rows: list[tuple[int, list[str]]]  # with their numbers as a spreadsheet shows them; as long as the header

    def column(self, role: str, name: str | None) -> int:
        """The column called `name`, or else the only one with a usual name for its role."""
        found = _matches(self.header, role, name)
        if len(found) == 1:
            return found[0]
        if found:
            names = some(f'"{self.header[index]}"' for index in found)
            raise SabalError(f"{self.name}: the {role} could be any of the columns {names}; name one as labels.{role}")
        problem = f'no column "{name}"' if name else f"name the {role}'s column as labels.{role}"
        raise SabalError(
            f"{self.name}: {problem}; {suggest(name or '', filter(None, self.header))} "
            "(sabal reads a header row, and below it labels.image for the files and labels.label for their classes)"
        )


def read_table(path: Path, image: str | None, label: str | None, sheet: str | None) -> Table:
    """The header is the first row that has both columns, with whichever delimiter or sheet gives one."""
    if path.stat().st_size > MOST_TABLE_BYTES:
        raise SabalError(f"{path.name} is larger than 2 GB, which is sabal's limit for a table")
    is_workbook = path.suffix.lower() in (".xlsx", ".xlsm")
    candidates = []
    for name, rows in (_sheets(path, sheet) if is_workbook else _delimited(path)).items():
        top = list(islice(rows, _ROWS_ABOVE_HEADER))
        for index, row in enumerate(top):
            fit = bool(_matches(row, "image", image)) + bool(_matches(row, "label", label))
            candidates.append(((fit, fit == 2 or sum(map(bool, row)), -index), name, top, rows))
    if not candidates:
        raise SabalError(f"{path.name} is empty")
    (fit, _, above), _, top, rest = max(candidates, key=lambda candidate: candidate[0])
    if is_workbook and len(sheets := {name for rank, name, *_ in candidates if rank[0] == 2}) > 1:
        raise SabalError(f"{path.name}: the sheets {some(sorted(sheets))} all have labels; name one as labels.sheet")

    header = [cell.strip() for cell in top[-above]]
    table = Table(path.name, header, [])
    if fit < 2:  # says which column is missing
        table.column("image", image)
        table.column("label", label)
    for number, row in enumerate([*top[1 - above :], *rest], 2 - above):
        if not is_workbook and any(cell.strip() for cell in row[len(header) :]):
            raise SabalError(f"{path.name}: row {number} has more cells than the header; put its text in quotes")
        if any(cell.strip() for cell in row):
            table.rows.append((number, [*row, *[""] * len(header)][: len(header)]))
    return table


def squashed(name: str) -> str:
    return re.sub(r"[\s_-]+", "", folded(name))


def _matches(header: list[str], role: str, name: str | None) -> list[int]:
    exact = [index for index, cell in enumerate(header) if cell.strip() == name]
    wanted = [squashed(name)] if name else _USUAL_NAMES[role]
    return exact or [index for index, cell in enumerate(header) if squashed(cell) in wanted]


def _delimited(path: Path) -> dict[str, Iterator[list[str]]]:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise SabalError(f'{path.name} is not UTF-8 text; save it as "CSV UTF-8" or as .xlsx') from None

    def rows(delimiter: str) -> Iterator[list[str]]:
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        line = 0
        try:
            for row in reader:
                yield row
                line = reader.line_num
        except csv.Error as error:
            raise SabalError(f"{path.name}: line {line + 1}: {error}; is a quotation mark left open?") from None

    return {delimiter: rows(delimiter) for delimiter in ",;\t|"}


def _sheets(path: Path, wanted: str | None) -> dict[str, Iterator[list[str]]]:
    import openpyxl

    try:
        book = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
    except (zipfile.BadZipFile, KeyError, OSError):
        raise SabalError(f"{path.name} is damaged, has a password or is not a workbook; save it again") from None
    sheets = {
        sheet.title: sheet for sheet in book.worksheets if wanted is None or folded(sheet.title) == folded(wanted)
    }
    if wanted and not sheets:
        raise SabalError(f'{path.name}: no sheet "{wanted}"; {suggest(wanted, book.sheetnames)}')
    for sheet in sheets.values():
        sheet.reset_dimensions()  # some programs record too small a size, which would cut the table short
    return {name: (list(map(_as_text, row)) for row in sheet.values) for name, sheet in sheets.items()}


def _as_text(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    return "" if value is None else str(int(value) if isinstance(value, float) and value.is_integer() else value)
