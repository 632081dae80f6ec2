"""A number for each image, with a decimal point or a decimal comma."""

import re
from collections import Counter
from typing import NamedTuple

import numpy as np

from sabal.config.schema import Classes
from sabal.data.readers.reader import Reader, Reading, empty_column
from sabal.data.sources.items import Findings, Item, tidy
from sabal.data.sources.label_kinds import is_gap
from sabal.data.sources.tables import Table
from sabal.errors import SabalError, some
from sabal.problems.regression import LARGEST, fences

_OTHER = {".": ",", ",": "."}
_PATTERNS = {  # by the decimal mark
    mark: re.compile(rf"[-+]?((\d+|[1-9]\d{{0,2}}([ '’{other}]\d{{3}})+)([{mark}]\d*)?|[{mark}]\d+)(e[-+]?\d+)?")  # noqa: RUF001
    for mark, other in _OTHER.items()
}


class _Cell(NamedTuple):
    row: int
    text: str
    numbers: dict[str, float]  # for each decimal mark with which it can be read


class NumberReader(Reader):
    def read(self, table: Table, columns: list[int], has_classes: bool) -> Reading:
        name = table.header[column := columns[0]]
        if len(columns) > 1:
            raise SabalError(f"{table.name}: name the column of the numbers as labels.label; {table.choices()}")
        texts = {number: tidy(row[column]) for number, row in table.rows}
        gaps = [number for number, text in texts.items() if is_gap(text) or text in ("-", "–")]
        for number in gaps:
            del texts[number]
        if not texts:
            raise empty_column(table, column)
        cells = [_Cell(number, text, _readings(text)) for number, text in texts.items()]
        marks = {mark for cell in cells if len(cell.numbers) == 1 for mark in cell.numbers}
        if not marks and any(re.fullmatch(r"\d{3}", cell.text) for cell in cells):
            marks = set(_OTHER)  # beside 950, 1.200 may well be twelve hundred
        thousands = {
            other
            for cell in cells
            for mark, other in _OTHER.items()
            if [*cell.numbers] == [mark] and other in cell.text
        }
        in_percent = [cell for cell in cells if cell.text.endswith("%")]
        numbers = {}
        for cell in cells:
            place = f'{table.name}: row {cell.row} has "{cell.text}" under "{name}"'
            numbers[cell.row] = _number(cell, marks, thousands, place)
            if in_percent and not cell.text.endswith("%") and 0 < abs(numbers[cell.row]) <= 1:
                raise SabalError(f'{place}, and row {in_percent[0].row} "{in_percent[0].text}"; write both in one way')
        low, high = fences(np.array([*numbers.values()]))
        wild = [f"{number} ({texts[number]})" for number, value in numbers.items() if not low <= value <= high]
        found = {"no number": list(map(str, gaps)), "a number far from all the others, perhaps a slip,": wild}
        notes = [
            f'{table.name} has {what} under "{name}" in row{"s" * (len(rows) > 1)} {some(rows, 10)}.'
            for what, rows in found.items()
            if rows
        ]
        return Reading([numbers.get(number) for number, _ in table.rows], notes)

    def chosen(self, items: list[Item], classes: Classes | None, findings: Findings) -> list[Item]:
        return items

    def classes(self, items: list[Item], findings: Findings) -> list[str]:
        if len({item.value for item in items}) < 2:
            raise SabalError("all of its images have the same number, so there is nothing to learn")
        return [findings.label_column or "number"]

    def matched(self, items: list[Item], classes: list[str]) -> tuple[list[Item], Counter[str]]:
        return items, Counter()

    def described(self, classes: list[str], items: list[Item]) -> str:
        numbers = [item.value for item in items if isinstance(item.value, float)]
        return f'with a number, "{classes[0]}", from {min(numbers):.10g} to {max(numbers):.10g}'


def _readings(text: str) -> dict[str, float]:
    plain = text.lower().removesuffix("%").strip().replace("\N{MINUS SIGN}", "-")
    return {
        mark: float(re.sub(rf"[^-+e\d{mark}]", "", plain).replace(",", "."))
        for mark, pattern in _PATTERNS.items()
        if pattern.fullmatch(plain)
    }


def _number(cell: _Cell, marks: set[str], thousands: set[str], place: str) -> float:
    """The decimal `marks` and the separators of `thousands` that the other cells show decide what 1,234 is."""
    if not cell.numbers or not all(abs(number) <= LARGEST for number in cell.numbers.values()):
        raise SabalError(f"{place}; expected a finite number, without a unit. Mend it, or empty the cell")
    if len(set(cell.numbers.values())) == 1:
        return next(iter(cell.numbers.values()))
    own = "," if "," in cell.text else "."
    if marks == {own} or (not marks and own == "."):
        return cell.numbers[own]
    if own in thousands - marks:
        return cell.numbers[_OTHER[own]]
    raise SabalError(
        f"{place}, which may be {cell.numbers[own]:g} or {cell.numbers[_OTHER[own]]:g}. Write it without a "
        "separator of thousands, or with one more decimal"
    )
