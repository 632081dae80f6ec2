"""Labels, groups and splits from tables."""

from typing import NamedTuple

from sabal.config.study import Packing
from sabal.data.sources.items import NO_LABEL, NO_ROW, Files, Findings, Item, folded, tidy
from sabal.data.sources.label_kinds import task_of_cells, without_point_zero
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
        if len(each.label_columns) == 1 and not wanted.classes:
            cells = [label for label in each.labels if label]
            if other := task_of_cells(table.header[each.label_columns[0]], cells):
                raise other.refusal(table.name)
        findings.skipped += each.missing
        group = _group_column(each, wanted.labels.group or ("none" if wanted.group_from_name else None))
        by = [table.column("by", name) for name in wanted.labels.by or ()]
        findings.metadata_names = [table.header[column] for column in by]
        for (number, row), file, label, split in zip(table.rows, each.files, each.labels, each.splits, strict=True):
            if not label:
                unlabelled[file] = f"{NO_LABEL} {table.name} (row {number})"
                continue
            item = Item(file, files.places[file], label, split)
            item.metadata = tuple(without_point_zero(tidy(row[column])) for column in by)
            if group is not None:
                item.group = without_point_zero(folded(row[group]))
                if not item.group:
                    raise SabalError(
                        f'{table.name}: row {number} has no "{table.header[group]}"; '
                        "fill it in, so that the test set cannot leak"
                    )
            entry = _Entry(table.name, number, item)
            _check_agreement(found.setdefault(file, entry), entry)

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


def _check_agreement(first: _Entry, second: _Entry) -> None:
    a, b = first.item, second.item
    if a is b:
        return
    if first.table == second.table:
        rows = f"{first.table}: rows {first.row} and {second.row} give {a.file}"
    else:
        rows = f"row {first.row} of {first.table} and row {second.row} of {second.table} give {a.file}"
    if folded(a.label) != folded(b.label):
        raise SabalError(f'{rows} the labels "{a.label}" and "{b.label}", and sabal takes one; keep one')
    if (a.split, a.group) != (b.split, b.group):
        raise SabalError(f"{rows} different groups or splits; keep one")
