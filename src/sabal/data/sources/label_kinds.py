"""Recognising labels that are not one class for each image: several at once, or a measurement."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence

from sabal.config.tasks import MULTI_LABEL, REGRESSION
from sabal.data.sources.folder_names import words_of
from sabal.data.sources.items import folded, natural_order
from sabal.data.sources.settling import classes_line
from sabal.errors import SabalError, some

_SEPARATORS = "|;, "
_MOST_GRADES = 12
_MOSTLY = 0.9
_FEWEST_NUMBERS = 6  # with fewer, even a value for each image is no sign
_NUMBER = re.compile(
    r"[-+\N{MINUS SIGN}]?(\d+[.,]?\d*|\.\d+|\d{1,3}(,\d{3})+\.\d*|\d{1,3}(\.\d{3})+,\d*)(e[-+]?\d+)? ?%?"
)
SPREADSHEET_ERRORS = ("#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!")
_GAPS = {"", "nan", "na", "n/a", "?", "null", *map(str.lower, SPREADSHEET_ERRORS)}
_MEASURES = {"age", "boneage", "count", "weight", "mass", "height", "length", "width", "area", "size", "price", "yield"}
_MEASURES |= {"score", "percent", "percentage", "angle", "depth", "temperature", "days", "months", "years", "severity"}


class OtherTask(SabalError):
    """`evidence` is a clause that names the column and shows its values. `remedy` reads it as classes all the same."""

    def __init__(self, table: str, task: str, evidence: str, remedy: str) -> None:
        gives = "several labels for an image" if task == MULTI_LABEL else "a measurement"
        self.task, self.finding, self.remedy = task, f"{table}: {evidence}. That is {gives}", remedy
        super().__init__(f"{self.finding}, so give the dataset task: {task}. Or else {remedy}")


def require_one_cell_class(table: str, column: str, cells: Sequence[str]) -> None:
    """`cells` are the column's labels, without the empty ones."""
    values = sorted(set(cells), key=natural_order)
    if _is_measurement(column, {folded(value) for value in values} - _GAPS - {"-", "none"}, len(cells)):
        evidence = f'the column "{column}" has {len(values):,} different numbers, such as {some(values, 3)}'
        raise OtherTask(table, REGRESSION, evidence, "list the numbers as classes, with classes: [...]")
    for separator in _SEPARATORS:
        if combined := _combinations(values, separator):
            raise OtherTask(
                table,
                MULTI_LABEL,
                f'the column "{column}" has cells like "{combined[0]}"',
                f"keep the images that have one label with {classes_line(set(values) - set(combined))}, or list the "
                "combinations there too, each as a class",
            )


def require_one_mark(table: str, marked: dict[int, list[str]]) -> None:
    """`marked` has the 0/1 columns that are set in each row, by its number."""
    if several := [number for number, names in marked.items() if len(names) > 1]:
        raise OtherTask(
            table,
            MULTI_LABEL,
            f"row {several[0]} has a 1 in each of {some(marked[several[0]])}, and {len(several):,} of its "
            f"{len(marked):,} rows have more than one",
            "name one column as labels.label, to tell its images from the others",
        )


def separator_of(values: list[str]) -> str:
    """Of cells that are known to list labels. A space parts them only where it shows itself to."""
    written = (mark for mark in _SEPARATORS[:-1] if any(mark in value for value in values))
    return next(written, " " if _combinations(values, " ") else _SEPARATORS[0])


def parts_of(value: str, separator: str) -> list[str]:
    """Also of a list, a tuple, a set or an array as Python prints it."""
    if value[:1] + value[-1:] in ("[]", "()", "{}"):
        if quoted := re.findall(r"""(['"])(.*?)\1""", value):
            return [name.strip() for _, name in quoted]
        if re.fullmatch(r"[\d\s.,]*", value[1:-1]):
            return value[1:-1].replace(",", " ").split()
        value = value[1:-1] if value.startswith("[") else value
    parts = map(str.strip, value.split(separator))
    return [part for part in parts if part]


def is_gap(cell: str) -> bool:
    return cell.strip().lower() in _GAPS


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
    numbers = list(filter(is_number, values))
    if len(numbers) < max(_FEWEST_NUMBERS, _MOSTLY * len(values)):  # a slip among them is then named with its row
        return False
    values = numbers
    many, rarely_shared = len(values) > _MOST_GRADES, len(values) > rows / 2
    if any(re.search(r"[.,%]|e-", value) for value in values):
        return many or rarely_shared
    words = set(words_of(column))
    return many and words.isdisjoint({"id", "class"}) and (rarely_shared or not words.isdisjoint(_MEASURES))


def _combinations(values: list[str], separator: str) -> list[str]:
    """The values that join several labels with `separator`, unless it seems to be part of their names."""
    parts = {value: parts_of(folded(value), separator) for value in values}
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
