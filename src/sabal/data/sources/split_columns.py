"""Splits from a table: a column of train, val and test, or yes-or-no columns such as is_valid."""

from collections.abc import Collection

from sabal.data.packed import SPLITS, TEST, TRAIN
from sabal.data.sources.columns import is_yes_or_no, truth_of
from sabal.data.sources.folder_names import split_of, words_of
from sabal.data.sources.items import SPLIT_NAMES, folded
from sabal.data.sources.tables import Table, squashed
from sabal.errors import SabalError, some

_FLAG_WORDS = {"is", "in", "for", "set", "split", "image", "img", "data"}
_MOST_NAMES = 4  # of splits, as in Training, PublicTest and PrivateTest


def split_columns(table: Table, name: str | None, taken: Collection[int]) -> list[int]:
    """Unless one is named: the column called split or that holds only names of splits, or else those like is_valid."""
    if name is not None:
        return [] if folded(name) == "none" else [table.column("split", name)]
    free = [index for index in range(len(table.header)) if index not in taken]
    found = [index for index in free if squashed(table.header[index]) == "split" or _names_splits(table.values(index))]
    if len(found) > 1:
        raise SabalError(f"{table.name}: {some(table.header[i] for i in found)} all give splits; set labels.split")
    flags = [index for index in free if _flagged_split(table, index) is not None]
    if [squashed(table.header[index]) for index in flags] == ["train"] and table.find("label") is None:
        others = [index for index in free if index not in flags and is_yes_or_no(table, index)]
        if others and all(not (truth_of(row[flags[0]]) and truth_of(row[i])) for _, row in table.rows for i in others):
            return found  # a class, beside car and boat
    return found or flags


def splits_of_rows(table: Table, columns: list[int], is_sure: bool) -> list[int | None]:
    """Unless it `is_sure` that they give splits, an is_valid that marks most rows is taken to mean something else."""
    if not columns:
        return [None] * len(table.rows)
    flags = {column: split for column in columns if (split := _flagged_split(table, column)) is not None}
    if not flags:
        named = {value: split_of(value) for value in table.values(columns[0])}
        for number, row in table.rows:
            if (cell := row[columns[0]].strip()) and named[cell] is None:
                raise SabalError(
                    f'{table.name}: row {number}: the split "{cell}" is not train, val or test; '
                    "to ignore it, set labels.split: none"
                )
        return [named.get(row[columns[0]].strip()) for _, row in table.rows]

    for column, split in flags.items():
        marked = sum(bool(truth_of(row[column])) for _, row in table.rows)
        if split != TRAIN and marked > len(table.rows) / 2 and not is_sure:
            raise SabalError(
                f'{table.name}: "{table.header[column]}" marks {marked:,} of {len(table.rows):,} rows, which is many '
                f"for {SPLITS[split]} images. If they are, set labels.split: {table.header[column]}; "
                "if it means something else, set labels.split: none"
            )
    unmarked = TEST if TRAIN in flags.values() else TRAIN
    splits: list[int | None] = []
    for number, row in table.rows:
        marks = [column for column in flags if truth_of(row[column])]
        if len({flags[column] for column in marks}) > 1:
            raise SabalError(f"{table.name}: row {number} is both {some(table.header[i] for i in marks)}; keep one")
        splits.append(flags[marks[0]] if marks else unmarked)
    return splits


def _names_splits(values: list[str]) -> bool:
    names = set(map(folded, values))
    if len(names) > 1 and names <= SPLIT_NAMES.keys():
        return True
    splits = set(map(split_of, values)) if len(names) <= _MOST_NAMES else set()
    return len(splits) > 1 and TRAIN in splits and None not in splits and not any("." in name for name in names)


def _flagged_split(table: Table, column: int) -> int | None:
    words = [word for word in words_of(table.header[column]) if word not in _FLAG_WORDS]
    name = "".join(words).removeprefix("is")
    split = TEST if name in ("holdout", "heldout") else SPLIT_NAMES.get(name)
    return split if split is not None and is_yes_or_no(table, column) else None
