"""Recognising labels that are not one class for each image: several at once, or a measurement."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sabal.data.sources.folder_names import words_of
from sabal.data.sources.items import folded, natural_order
from sabal.data.sources.settling import classes_line
from sabal.errors import SabalError, some

MULTI_LABEL = "multi-label"
REGRESSION = "regression"
_MOST_GRADES = 12
_FEWEST_NUMBERS = 6  # with fewer, even a value for each image is no sign
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|\.\d+)(e[-+]?\d+)? ?%?")
_GAPS = {"nan", "na", "n/a", "?", "-", "null", "none"}
_MEASURES = {"age", "boneage", "count", "weight", "mass", "height", "length", "width", "area", "size", "price", "yield"}
_MEASURES |= {"score", "percent", "percentage", "angle", "depth", "temperature", "days", "months", "years", "severity"}


@dataclass(frozen=True)
class OtherTask:
    task: str
    evidence: str  # a clause that names the column and shows its values
    remedy: str  # for reading it as classes all the same

    def refusal(self, table: str) -> SabalError:
        gives = "several labels for an image" if self.task == MULTI_LABEL else "a measurement"
        return SabalError(
            f"{table}: {self.evidence}. That is {gives} ({self.task}), and sabal learns one class for each image. "
            f"{self.remedy}"
        )


def task_of_cells(column: str, cells: Sequence[str]) -> OtherTask | None:
    """`cells` are the column's labels, without the empty ones."""
    values = sorted(set(cells), key=natural_order)
    if _is_measurement(column, {folded(value) for value in values} - _GAPS, len(cells)):
        return OtherTask(
            REGRESSION,
            f'the column "{column}" has {len(values):,} different numbers, such as {some(values, 3)}',
            "Sort them into a few grades in another column, or if each is a class, list them with classes: [...]",
        )
    for separator in "|;, ":
        if combined := _combinations(values, separator):
            return OtherTask(
                MULTI_LABEL,
                f'the column "{column}" has cells like "{combined[0]}"',
                f"Keep the images that have one with {classes_line(set(values) - set(combined))}, or list the "
                "combinations there too, each as a class",
            )
    return None


def task_of_columns(marked: dict[int, list[str]]) -> OtherTask | None:
    """`marked` has the 0/1 columns that are set in each row, by its number."""
    several = [number for number, names in marked.items() if len(names) > 1]
    if not several:
        return None
    return OtherTask(
        MULTI_LABEL,
        f"row {several[0]} has a 1 in each of {some(marked[several[0]])}, and {len(several):,} of its "
        f"{len(marked):,} rows have more than one",
        "To tell the images with one of those from the others, name that column as labels.label",
    )


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell.strip().lower()))


def without_point_zero(label: str) -> str:
    """`1.0` is `1`, as pandas and NumPy write whole numbers; `007` stays."""
    whole = re.fullmatch(r"\s*(-?\d+)\.0+\s*", label)
    if whole:
        return whole[1]
    if re.fullmatch(r"\s*-?\d(\.\d+)?[eE][-+]0\d\s*", label) and float(label).is_integer():
        return str(int(float(label)))
    return label


def _is_measurement(column: str, values: Collection[str], rows: int) -> bool:
    """Whole numbers may number any amount of classes, so they need a second sign."""
    if len(values) < _FEWEST_NUMBERS or not all(map(is_number, values)):
        return False
    many, rarely_shared = len(values) > _MOST_GRADES, len(values) > rows / 2
    if any(re.search(r"[.,%]|e-", value) for value in values):
        return many or rarely_shared
    words = set(words_of(column))
    return many and words.isdisjoint({"id", "class"}) and (rarely_shared or not words.isdisjoint(_MEASURES))


def _parts(value: str, separator: str) -> list[str]:
    """Also of a list as Python prints it."""
    parts = (part.strip(" []'\"") for part in folded(value).split(separator))
    return [part for part in parts if part]


def _combinations(values: list[str], separator: str) -> list[str]:
    """The values that join several labels with `separator`, unless it seems to be part of their names."""
    parts = {value: _parts(value, separator) for value in values}
    joined = [value for value in values if len(parts[value]) > 1]
    alone = {names[0] for names in parts.values() if len(names) == 1}
    positions = defaultdict(set)
    for names in parts.values():
        for position, name in enumerate(names):
            positions[name].add(position)

    if separator in "|;" or (separator == "," and all(value.startswith("[") for value in values)):  # rare in a name
        recurs = any(name in alone or len(positions[name]) > 1 for value in joined for name in parts[value])
        return joined if recurs else []
    of_classes = [value for value in joined if alone.issuperset(parts[value])]
    fewest = 2 if separator == " " else 1  # "red panda" may well stand beside "red" and "panda"
    mostly_of_classes = len(of_classes) >= max(fewest, len(joined) / 2)
    few_words = len(joined) > 2 * len(positions) and len({len(parts[value]) for value in joined}) > 2
    return joined if mostly_of_classes or few_words else []
