"""Labels, groups and splits from tables."""

from typing import NamedTuple

from sabal.config.study import Packing
from sabal.config.tasks import MULTI_LABEL
from sabal.data.readers import READERS
from sabal.data.readers.reader import Reader
from sabal.data.sources.items import NO_LABEL, NO_ROW, Files, Findings, Item, folded, tidy
from sabal.data.sources.label_kinds import without_point_zero
from sabal.data.sources.label_tables import LabelTable
from sabal.errors import SabalError
from sabal.records.datasets import Skipped


class _Entry(NamedTuple):
    table: str
    row: int
    item: Item


def label_by_tables(files: Files, tables: list[LabelTable], wanted: Packing, findings: Findings) -> list[Item]:
    assert wanted.labels
    found: dict[str, _Entry] = {}
    unlabelled = {}
    for each in tables:
        table = each.table
        findings.label_column = table.header[each.label_columns[0]] if table.has_header else ""
        findings.notes += each.reading.notes
        findings.skipped += each.missing
        group = _group_column(each, wanted.labels.group or ("none" if wanted.group_from_name else None))
        by = [table.column("by", name) for name in wanted.labels.by or ()]
        findings.metadata_names = [table.header[column] for column in by]
        rows = zip(table.rows, each.files, each.reading.labels, each.splits, strict=True)
        for (number, row), file, label, split in rows:
            if label is None:
                unlabelled[file] = f"{NO_LABEL} {table.name} (row {number})"
                continue
            item = Item.of(file, files.places[file], label, split)
            item.metadata = tuple(without_point_zero(tidy(row[column])) for column in by)
            if group is not None:
                item.group = without_point_zero(folded(row[group]))
                if not item.group:
                    raise SabalError(
                        f'{table.name}: row {number} has no "{table.header[group]}"; '
                        "fill it in, so that the test set cannot leak"
                    )
            entry = _Entry(table.name, number, item)
            _merge(found.setdefault(file, entry), entry, READERS[wanted.task])

    no_row = f"{NO_ROW} {' or '.join(each.table.name for each in tables)}"
    findings.skipped += [Skipped(file, "", unlabelled.get(file, no_row)) for file in files.places if file not in found]
    return [found[file].item for file in files.places if file in found]


def _group_column(labels: LabelTable, name: str | None) -> int | None:
    if name is not None:
        return None if folded(name) == "none" else labels.table.column("group", name)
    if cell := labels.likely_group:
        raise SabalError(
            f'{labels.table.name}: several images share a "{cell}". If they were split at random, the test set '
            f"would leak. Add group: {cell} to labels to keep them together, or else group: none"
        )
    return None


def _merge(first: _Entry, second: _Entry, reader: Reader) -> None:
    a, b = first.item, second.item
    if a is b:
        return
    if first.table == second.table:
        rows = f"{first.table}: rows {first.row} and {second.row} give {a.file}"
    else:
        rows = f"row {first.row} of {first.table} and row {second.row} of {second.table} give {a.file}"
    if (merged := reader.merged(a.target, b.target)) is None:
        several = f", or set task: {MULTI_LABEL}" if a.value is None else ""
        raise SabalError(f'{rows} the labels "{a.label}" and "{b.label}"; keep one{several}')
    both = Item.of(a.file, a.location, merged, a.split)
    a.label, a.value = both.label, both.value
    if (a.split, a.group) != (b.split, b.group):
        raise SabalError(f"{rows} different groups or splits; keep one")
