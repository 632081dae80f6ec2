"""What each row of a table says about its image."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from sabal.config.study import Packing
from sabal.data.packed import TRAIN
from sabal.data.readers import READERS
from sabal.data.readers.reader import Reading
from sabal.data.sources.columns import image_column, label_columns, likely_group
from sabal.data.sources.folder_names import split_of
from sabal.data.sources.items import NO_IMAGE, Files, folded
from sabal.data.sources.matching import Finder
from sabal.data.sources.split_columns import split_columns, splits_of_rows
from sabal.data.sources.tables import Table, read_table
from sabal.errors import SabalError, some
from sabal.records.datasets import Skipped

_NARROW_IT = "give as source only the folder that the table describes, or enough of each path to tell"


@dataclass(frozen=True)
class LabelTable:
    """A table's rows that name an image, with what each of them says."""

    table: Table
    label_columns: list[int]
    likely_group: str | None
    files: list[str]
    reading: Reading
    splits: list[int | None]
    missing: list[Skipped]  # the other rows


def open_tables(files: Files, wanted: Packing) -> list[LabelTable]:
    paths = [path.absolute() for path in wanted.tables]
    above = Path(os.path.commonpath([path.parent for path in paths]))
    are_distinct = len({path.name for path in paths}) == len(paths)
    finder = Finder(files)
    return [
        _open(path, path.name if are_distinct else path.relative_to(above).as_posix(), wanted, finder) for path in paths
    ]


def _open(path: Path, name: str, packing: Packing, finder: Finder) -> LabelTable:
    wanted = packing.labels
    assert wanted, "they name the tables"
    whole = read_table(path, wanted, finder.is_file, name)
    image = image_column(whole, wanted.image, finder.is_file)
    named = [whole.column("label", each) for each in wanted.label or ()]
    usual = None if named else whole.find("label")
    taken = [image, *named, *([] if usual is None else [usual])]
    own_split = split_of(name.rpartition(".")[0]) if len(wanted.file) > 1 and wanted.split != "none" else None

    _refuse_line_breaks(whole, taken)
    rows, files, missing = [], [], []
    folder = finder.folder_of(path)
    for number, row in whole.rows:
        found = finder.candidates(row[image], folder, own_split)
        if len(found) > 1:
            raise SabalError(f'{name}: row {number}: "{row[image]}" could be {some(found)}; {_NARROW_IT}')
        if found:
            rows.append((number, row))
            files += found
        elif not finder.is_set_aside(row[image]):
            label = row[taken[1]] if len(taken) == 2 else ""
            missing.append(Skipped(row[image], label, f"{NO_IMAGE} {name} (row {number})"))
    if not rows:
        raise _no_images(whole, image, finder.files, are_missing=bool(missing))

    table = replace(whole, rows=rows)  # so that a row of units or totals says nothing about a column
    split = split_columns(table, wanted.split, taken)
    group = [] if folded(wanted.group or "none") == "none" else [table.column("group", wanted.group or "")]
    by = [table.column("by", each) for each in wanted.by or ()]
    columns = label_columns(table, wanted.label, [image, *split, *group, *by], packing.likely_labels or ())
    _refuse_line_breaks(table, columns)
    if image in columns:
        raise SabalError(f'{name}: the column "{table.header[image]}" names the images; set labels.label to another')
    reading = READERS[packing.task].read(table, columns, bool(packing.classes))
    classes = [label if isinstance(label, str) else "" for label in reading.labels]
    given = splits_of_rows(table, split, is_sure=wanted.split is not None or own_split not in (None, TRAIN))
    splits = [
        _first_given(cell, own_split, finder.by_folder.get(file)) for cell, file in zip(given, files, strict=True)
    ]
    return LabelTable(
        table, columns, likely_group(table, [image, *columns, *by], classes), files, reading, splits, missing
    )


def _refuse_line_breaks(table: Table, columns: list[int]) -> None:
    for number, row in table.rows:
        if any("\n" in row[column].strip() for column in columns):
            raise SabalError(
                f"{table.name}: row {number} has a line break in its image or label; is a quotation mark left open?"
            )


def _first_given(*splits: int | None) -> int | None:
    return next((split for split in splits if split is not None), None)


def _no_images(table: Table, image: int, files: Files, are_missing: bool) -> SabalError:
    cells = some(repr(row[image]) for _, row in table.rows[:3])
    if not are_missing:
        return SabalError(
            f"{table.name} names only files that are excluded, masks or copies, such as {cells}. To classify masks, "
            "leave their images out with exclude"
        )
    return SabalError(
        f'no row of {table.name} has both a label and an image: its column "{table.header[image]}" starts with '
        f"{cells}, and the files are named like {some(list(files.places)[:3])}"
    )
