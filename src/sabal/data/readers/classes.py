"""One class for each image: from a column of names, or from a 0/1 column for each class."""

from collections import Counter
from dataclasses import replace
from posixpath import commonpath

from sabal.config.schema import Classes
from sabal.config.tasks import MULTI_LABEL
from sabal.data.packed import TRAIN
from sabal.data.readers.reader import Reader, Reading, empty_column, require_few
from sabal.data.sources.choosing import new_names_of
from sabal.data.sources.columns import truth_of
from sabal.data.sources.folder_names import NO_CLASS_WORDS
from sabal.data.sources.items import Findings, Item, commonest_spellings, folded, natural_order
from sabal.data.sources.label_kinds import (
    SPREADSHEET_ERRORS,
    require_one_cell_class,
    require_one_mark,
    without_point_zero,
)
from sabal.data.sources.settling import classes_line
from sabal.data.sources.tables import Table
from sabal.errors import SabalError, some
from sabal.problems.problem import Label
from sabal.records.datasets import Counts

_MOST_UNMARKED = 0.05  # of the rows; more would be a class that has no column


class ClassReader(Reader):
    def read(self, table: Table, columns: list[int], has_classes: bool) -> Reading:
        if len(columns) > 1:
            return Reading(_marked_classes(table, columns))
        [column] = columns
        names = {value: without_point_zero(value) for value in table.values(column) if value not in SPREADSHEET_ERRORS}
        if not names:
            raise empty_column(table, column)
        labels = [names.get(row[column].strip()) for _, row in table.rows]
        if not has_classes:
            require_one_cell_class(table.name, table.header[column], list(filter(None, labels)))
        return Reading(labels)

    def merged(self, first: Label, second: Label) -> Label | None:
        return first if folded(str(first)) == folded(str(second)) else None

    def chosen(self, items: list[Item], classes: Classes | None, findings: Findings) -> list[Item]:
        spellings = commonest_spellings(Counter(item.label for item in items), findings)
        names = new_names_of(Counter(spellings[item.label] for item in items), classes, findings)
        kept = [item for item in items if spellings[item.label] in names]
        for item in kept:
            item.label = names[spellings[item.label]]
        findings.unchosen += len(items) - len(kept)
        return kept

    def classes(self, items: list[Item], findings: Findings) -> list[str]:
        classes = sorted({item.label for item in items}, key=natural_order)
        require_few(classes)
        if len(classes) < 2:
            raise SabalError(f'a classifier needs two classes or more, and it has only "{some(classes)}"')
        learnt = {item.label for item in items if item.split in (None, TRAIN)}
        if unseen := [name for name in classes if name not in learnt]:
            folder = commonpath([item.file.rpartition("/")[0] for item in items if item.label not in learnt])
            remedies = ["Add some"]
            if len(learnt) > 1:
                remedies.append(f"keep the others with {classes_line(learnt)}")
            elif folder:
                remedies.append(f"give {folder} as the source, to have it split anew")
            raise SabalError(
                f"there are test or validation images but no training images of {some(unseen)}. "
                + ", or ".join(remedies)
            )
        return classes

    def matched(self, items: list[Item], classes: list[str]) -> tuple[list[Item], Counter[str]]:
        names = {folded(name): name for name in classes}
        new = Counter(item.label for item in items if folded(item.label) not in names)
        return [replace(item, label=names[folded(item.label)]) for item in items if item.label not in new], new

    def described(self, classes: list[str], items: list[Item]) -> str:
        counts = Counter(item.label for item in items)
        sizes = (f"{name} ({counts[name]:,})" for name in sorted(classes, key=lambda name: -counts[name]))
        return f"in {len(classes):,} classes: {some(sizes, 20)}"

    def notes(self, classes: list[str], counts: Counts) -> list[str]:
        sizes = list(zip(classes, counts.train, counts.val, counts.test, strict=True))
        notes = []
        if single := [name for name, train, val, test in sizes if (train, val, test) == (1, 0, 0)]:
            notes.append(f"Classes with one image are trained on and not tested: {some(single)}.")
        if untested := [name for name, train, val, test in sizes if not test and train + val > 1]:
            notes.append(f"Classes with no test image are left out of the test scores: {some(untested)}.")
        if untrained := [name for name, train, _, _ in sizes if not train]:
            notes.append(
                f"Classes with no training image cannot be learnt: {some(untrained)}. Images keep their sides, "
                "so add some, or set some to train in the dataset's file in results/splits."
            )
        return notes + odd_classes(classes)


def odd_classes(classes: list[str]) -> list[str]:
    notes = []
    gaps, names = ("nan", "n/a", "?", "-", "null", *NO_CLASS_WORDS), set(classes)
    if odd := [name for name in classes if folded(name) in gaps or (name.endswith(".0") and name[:-2] in names)]:
        notes.append(f"These were kept as classes of their own, though they may be gaps or slips: {some(odd)}.")
    if joined := [name for name in classes if " " in name and names.issuperset(name.split())]:
        notes.append(f"These were kept as classes of their own, though each joins the names of others: {some(joined)}.")
    return notes


def _marked_classes(table: Table, columns: list[int]) -> list[str | None]:
    """The name of the column that has a 1, for each row."""
    marked = {number: [table.header[at] for at in columns if truth_of(row[at])] for number, row in table.rows}
    require_one_mark(table.name, marked)
    for number, row in table.rows:
        for column in columns:
            if truth_of(row[column]) is None:
                raise SabalError(
                    f'{table.name}: row {number} has "{row[column]}" under "{table.header[column]}"; where each '
                    "class has a column, expected 0 or 1"
                )
    unmarked = [number for number, names in marked.items() if not names]
    if len(unmarked) > max(1, _MOST_UNMARKED * len(marked)):
        raise SabalError(
            f"{table.name}: {len(unmarked):,} rows, such as row {unmarked[0]}, have a 1 in none of "
            f"{some(table.header[column] for column in columns)}. If they are a class, add a column for it, or set "
            f"task: {MULTI_LABEL}; if they have no label, remove them; or name one column as labels.label to tell its "
            "images from all others"
        )
    return [names[0] if names else None for names in marked.values()]
