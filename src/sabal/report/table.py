"""A table of the report, which the page shows and which is also written as CSV."""

import csv
import io
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sabal.config.measures import Measure
from sabal.files import as_cell
from sabal.report.words import Ends, interval_or_need


class Column(NamedTuple):
    title: str
    is_text: bool = False
    is_saved: bool = True


class Picture(NamedTuple):
    url: str
    description: str


@dataclass(frozen=True)
class Cell:
    text: str = ""
    value: float | str | None = None  # what is sorted by and saved, if that is not the text
    ends: Ends | None = None  # of the value's interval
    note: str = ""  # below the text
    tags: Sequence[str] = ()
    link: str = ""
    lines: Sequence[str] = ()  # in place of the text
    pictures: Sequence[Picture] = ()
    bar: str = ""  # the style that draws an interval around zero
    is_strong: bool = False

    @property
    def plain(self) -> str:
        return "; ".join(self.lines) or self.text

    @property
    def saved(self) -> float | str:
        return self.plain if self.value is None else self.value


@dataclass(frozen=True)
class Table:
    """The first cell of a row is its heading."""

    name: str
    caption: str
    columns: list[Column]
    rows: list[list[Cell]]
    footer: list[list[Cell]] = field(default_factory=list)
    style: str = ""
    chosen: int | None = None  # a row

    def saved_columns(self) -> list[tuple[Column, list[Cell]]]:
        rows = [*self.rows, *self.footer]
        return [(column, [row[at] for row in rows]) for at, column in enumerate(self.columns) if column.is_saved]

    def as_csv(self) -> str:
        """With each interval's ends in columns of their own."""
        columns: list[list[object]] = []
        for column, cells in self.saved_columns():
            columns.append([column.title, *(cell.saved for cell in cells)])
            for end, side in enumerate(("low", "high") if any(cell.ends for cell in cells) else ()):
                columns.append([f"{column.title} {side}", *(cell.ends and _kept(cell.ends[end]) for cell in cells)])
        text = io.StringIO()
        csv.writer(text).writerows(map(as_cell, row) for row in zip(*columns, strict=True))
        return text.getvalue()


def text_column(title: str) -> Column:
    return Column(title, is_text=True)


def number(value: float | None, text: str) -> Cell:
    return Cell(text, "" if value is None else _kept(value))


def count(value: int) -> Cell:
    return Cell(f"{value:,}", value)


def score(measure: Measure, value: float | None, is_strong: bool = False) -> Cell:
    return Cell(measure.text(value), "" if value is None else _kept(value), is_strong=is_strong)


def estimate(
    measure: Measure,
    value: float | None,
    ends: Ends | None,
    sample: int = 0,
    of: str = "image",
    is_strong: bool = False,
) -> Cell:
    """A score with its 95% interval. `sample` is how many images or groups it rests on."""
    if value is None:
        return score(measure, None)
    note = interval_or_need(measure, value, ends, sample, of)
    return Cell(measure.text(value), _kept(value), ends, note, is_strong=is_strong)


def _kept(value: float) -> float:
    return float(f"{value:.10g}")
