"""Several labels for an image: from a 0/1 column for each, or from one column that lists them."""

from collections import Counter, defaultdict
from dataclasses import replace
from functools import cache

from sabal.config.schema import Classes
from sabal.data.readers.reader import Reader, Reading, empty_column, require_few
from sabal.data.sources.choosing import new_names_of
from sabal.data.sources.columns import truth_of
from sabal.data.sources.items import Findings, Item, commonest_spellings, folded, natural_order, tidy
from sabal.data.sources.label_kinds import is_gap, parts_of, separator_of, without_point_zero
from sabal.data.sources.tables import Table
from sabal.errors import SabalError, some
from sabal.problems.multi_label import BAR
from sabal.problems.problem import Label, Marked
from sabal.records.datasets import Counts

_NOTHING = ("", "-", "–", "none", "[]", "()", "{}", "set()")  # in a cell that lists labels


class MarkReader(Reader):
    def read(self, table: Table, columns: list[int], has_classes: bool) -> Reading:
        values = [value for value in table.values(columns[0]) if not is_gap(value)]
        if len(columns) > 1 or (values and all(truth_of(value) is not None for value in values)):
            return _from_columns(table, columns)
        if not values:
            raise empty_column(table, columns[0])
        return _from_lists(table, columns[0], values)

    def merged(self, first: Label, second: Label) -> Label | None:
        """A table may have a row for each of an image's labels."""
        assert isinstance(first, Marked) and isinstance(second, Marked)
        present = first.present | second.present
        if first.absent is None or second.absent is None:
            return Marked(present)
        absent = first.absent | second.absent
        return Marked(present, absent) if present.isdisjoint(absent) else None

    def chosen(self, items: list[Item], classes: Classes | None, findings: Findings) -> list[Item]:
        counts = _counts(items)
        spellings, spelt = commonest_spellings(counts, findings), Counter[str]()
        for name, count in counts.items():
            spelt[spellings[name]] += count
        names = new_names_of(spelt, classes, findings)
        kept = _renamed(items, {old: names[new] for old, new in spellings.items() if new in names}, spellings)
        findings.unchosen += len(items) - len(kept)
        return kept

    def classes(self, items: list[Item], findings: Findings) -> list[str]:
        counts = _counts(items)
        classes = sorted(+counts, key=natural_order)
        require_few(classes)
        if not classes:
            raise SabalError("none of its images has a label, so there is nothing to learn")
        if barred := [name for name in classes if BAR in name]:
            raise SabalError(f"a prediction joins its labels with {BAR}, so none may have one; rename {some(barred)}")
        note = f"Labels that no image has were left out: {some(sorted(counts.keys() - set(classes)))}."
        if len(counts) > len(classes) and note not in findings.notes:
            findings.notes.append(note)
        return classes

    def matched(self, items: list[Item], classes: list[str]) -> tuple[list[Item], Counter[str]]:
        names, counts = {folded(name): name for name in classes}, _counts(items)
        known = {name: names[folded(name)] for name in counts if folded(name) in names}
        new = +Counter({name: count for name, count in counts.items() if name not in known})
        return _renamed(items, known, {name: name for name in known}) if known else [], new

    def described(self, classes: list[str], items: list[Item]) -> str:
        sizes = some((f"{name} ({count:,})" for name, count in (+_counts(items)).most_common()), 20)
        marks = Counter(min(2, len(_marked(item).present)) for item in items)
        return f"with {len(classes):,} labels: {sizes}; {marks[2]:,} have several, and {marks[0]:,} have none"

    def notes(self, classes: list[str], counts: Counts) -> list[str]:
        lacks = {
            "training image has cannot be learnt": counts.train,
            "test image has are left out of the mean scores": counts.test,
        }
        return [
            f"Labels that no {what}: {some(name for name, size in zip(classes, sizes, strict=True) if not size)}."
            for what, sizes in lacks.items()
            if not all(sizes)
        ]


def _from_columns(table: Table, columns: list[int]) -> Reading:
    names, labels, gaps = [tidy(table.header[column]) for column in columns], list[Marked | None](), Counter[str]()
    shared = cache(frozenset[str])  # most rows repeat a few combinations
    for number, row in table.rows:
        marks: dict[bool | None, list[str]] = defaultdict(list)
        for name, column in zip(names, columns, strict=True):
            if not is_gap(cell := row[column]) and truth_of(cell) is None:
                raise SabalError(
                    f'{table.name}: row {number} has "{cell}" under "{name}"; expected 1, 0, or nothing for unknown'
                )
            marks[None if is_gap(cell) else truth_of(cell)].append(name)
        gaps.update(marks[None])
        is_known = marks[True] or marks[False]
        labels.append(Marked(shared(tuple(marks[True])), shared(tuple(marks[False]))) if is_known else None)
    for name, column in zip(names, columns, strict=True):
        if gaps[name] and {truth_of(value) for value in table.values(column) if not is_gap(value)} == {True}:
            raise SabalError(
                f'{table.name}: the column "{name}" has empty cells and no 0. An empty cell means unknown, so write 0 '
                "wherever the label is absent"
            )
    counted = some(f"{name} ({count:,})" for name, count in gaps.items())
    note = f"Empty cells of {table.name} are unknown, and are neither learnt from nor scored: {counted}."
    return Reading(labels, [note] if gaps else [])


def _from_lists(table: Table, column: int, values: list[str]) -> Reading:
    separator = separator_of(values)
    lists = {value: parts_of(value, separator) for value in values if folded(value) not in _NOTHING}
    known = {folded(name) for names in lists.values() for name in names}
    if known <= {"0", "1", "0.", "1.", "0.0", "1.0"} and min(map(len, lists.values()), default=0) > 1:
        raise SabalError(
            f'{table.name}: the column "{table.header[column]}" has cells like "{values[0]}", which do not name their '
            "labels. Give each label a 0/1 column of its own"
        )

    def parted(name: str) -> list[str]:
        """People slip into another separator now and then."""
        tried = (parts_of(name, other) for other in "|;,+/")
        return next((parts for parts in tried if len(parts) > 1 and known.issuperset(map(folded, parts))), [name])

    def is_unsure(name: str) -> bool:
        return name.endswith("?") and folded(name[:-1]) in known

    split = {
        value: {without_point_zero(tidy(part)) for name in names for part in parted(name)}
        for value, names in lists.items()
    }
    sure, marked = frozenset(name for names in split.values() for name in names if not is_unsure(name)), {}
    for value, names in split.items():
        unsure = {folded(name[:-1]) for name in names - sure}
        absent = frozenset(name for name in sure - names if folded(name) not in unsure) if unsure else None
        marked[value] = Marked(sure & names, absent)
    cells, nothing = [row[column].strip() for _, row in table.rows], Marked(frozenset())
    labels = [nothing if folded(cell) in _NOTHING else marked.get(cell) for cell in cells]
    note = f"Images whose cell in {table.name} is empty were taken to have none of the labels: {cells.count(''):,}."
    return Reading(labels, [note] if "" in cells else [])


def _marked(item: Item) -> Marked:
    assert isinstance(item.value, Marked)
    return item.value


def _counts(items: list[Item]) -> Counter[str]:
    """Of the images that have each label, which may be none."""
    counts: Counter[str] = Counter()
    for (present, absent), images in Counter(map(_marked, items)).items():
        counts.update(dict.fromkeys(absent or (), 0) | dict.fromkeys(present, images))
    return counts


def _renamed(items: list[Item], names: dict[str, str], spellings: dict[str, str]) -> list[Item]:
    """Without the other labels. A merged one is absent only where all of its parts are known to be."""
    parts = defaultdict(set)
    for old, new in names.items():
        parts[new].add(spellings[old])

    @cache
    def renamed(marked: Marked) -> Marked:
        present = frozenset(names[name] for name in marked.present if name in names)
        if marked.absent is None:
            return Marked(present)
        absent = {spellings[name] for name in marked.absent if name in names}
        return Marked(present, frozenset(new for new, olds in parts.items() if olds <= absent) - present)

    values = (renamed(_marked(item)) for item in items)
    return [
        replace(item, value=value)
        for item, value in zip(items, values, strict=True)
        if value.present or value.absent != frozenset()
    ]
