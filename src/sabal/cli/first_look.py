"""A first look at a user's images, without decoding them all."""

import tempfile
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

from sabal.config.schema import Labels
from sabal.config.study import Packing
from sabal.config.tasks import REGRESSION, SINGLE_LABEL
from sabal.data.images.choosing import first_guess
from sabal.data.images.streaming import glances
from sabal.data.packed import SPLITS
from sabal.data.readers import READERS
from sabal.data.readers.classes import odd_classes
from sabal.data.sources.items import Files, Findings, Item, image_array, left_out
from sabal.data.sources.label_kinds import OtherTask, is_number
from sabal.data.sources.label_tables import LabelTable, open_tables
from sabal.data.sources.labelling import files_of, is_npz, items_of, labelled_items
from sabal.data.sources.layout import NoClassFolders
from sabal.data.sources.listing import list_folder
from sabal.errors import some

_LIKELY_SLIP = 2
_SHIPPED = ("metadata.jsonl", "metadata.csv", "_classes.csv")


@dataclass(frozen=True)
class FirstLook:
    task: str
    images: int
    sizes: Counter[str]  # of the classes, where each image has one
    groups: int | None
    size: tuple[int, int]
    labels: Labels | None  # with the tables and columns that were found
    has_grades: bool
    description: list[str]

    @property
    def smallest(self) -> int:
        """The size of the smallest class that is not likely a slip."""
        sizes = self.sizes.values()
        return min((size for size in sizes if size > _LIKELY_SLIP), default=min(sizes, default=self.images))


def first_look(source: Path, wanted: Packing, task: str | None) -> FirstLook:
    """Without a `task`, the table decides."""
    try:
        return _look(source, replace(wanted, task=task or SINGLE_LABEL))
    except OtherTask as other:
        if task:
            raise
        found = _look(source, replace(wanted, task=other.task))
        choice = f"{other.finding}, so the dataset gets task: {other.task}."
        return replace(found, description=[choice, *found.description])


def _look(source: Path, wanted: Packing) -> FirstLook:
    findings, reader = Findings(), READERS[wanted.task]
    listing = list_folder(source) if source.is_dir() else None
    with tempfile.TemporaryDirectory() as scratch:
        tables: list[LabelTable]
        if is_npz(source):
            items, tables, labels = labelled_items(source, None, wanted, Path(scratch), findings), [], None
        else:
            items, tables, labels = _labelled(
                files_of(source, listing, wanted, Path(scratch), findings), wanted, findings
            )
        seen = glances(items)
        image_array.cache_clear()  # on NFS, a file that is still mapped cannot be deleted
    classes = reader.classes(items, findings)
    sizes = Counter(sorted(item.label for item in items if item.value is None))
    guess = first_guess(seen, None, None)
    size = guess.height, guess.width
    colour = {1: "grey", 3: "colour"}.get(guess.channels, f"{guess.channels} channels")
    lines = [f"Found {len(items):,} images {reader.described(classes, items)}.", *map(_whence, tables)]
    if has_grades := bool(tables) and len(sizes) > 2 and all(map(is_number, sizes)):
        lines.append(f"These numbers are taken as classes. If they are grades or amounts, set task: {REGRESSION}.")
    lines.append(f"They will be prepared at {size[0]}×{size[1]} pixels, in {colour}.")
    if guess.format.scales:
        lines.append("They have more than 8 bits, so each channel gets one scale for all of them, without outliers.")
    for note, count in Counter(note for each in seen for note in each.note.split("; ") if note).items():
        lines.append(f"In {count:,} of the {len(seen):,} that were looked at, {note}.")
    if len({each.patient for each in seen} - {""}) > 1 and not any(item.group for item in items):
        lines.append("The DICOM files name their patients, and each patient's images will stay in one split.")
    if tiny := [name for name, count in sizes.items() if count <= _LIKELY_SLIP]:
        lines.append(
            f"Classes this small may be slips or gaps: {some(tiny)}. Mend them, or set classes: to the others."
        )
    if any(item.split for item in items):
        given = Counter(SPLITS[item.split] for item in items if item.split is not None)
        lines.append(f"The given splits will be kept: {some(f'{count:,} {name}' for name, count in given.items())}.")
    groups = len({item.group or item.file for item in items}) if any(item.group for item in items) else None
    if labels and labels.group and labels.group.lower() != "none":
        lines.append(f'Images that share a "{labels.group}" will stay in one split.')
    notes = [*left_out(findings.skipped), *findings.notes, *odd_classes(list(sizes))]
    return FirstLook(wanted.task, len(items), sizes, groups, size, labels, has_grades, [*lines, *notes])


def _labelled(files: Files, wanted: Packing, findings: Findings) -> tuple[list[Item], list[LabelTable], Labels | None]:
    """Where no folders name the classes, the tables that Hugging Face and Roboflow put among the images do."""
    labels = wanted.labels
    if labels is None:
        try:
            return items_of(files, [], wanted, findings), [], None
        except NoClassFolders:
            folders = [files.source / folder for folder in ("", *files.folders)]
            shipped = [str(folder / name) for folder in folders for name in _SHIPPED if (folder / name).is_file()]
            if not shipped:
                raise
            labels = Labels(file=shipped)
    tables = open_tables(files, replace(wanted, labels=labels))
    labels = _with_columns(labels, tables)
    return items_of(files, tables, replace(wanted, labels=labels), findings), tables, labels


def _with_columns(labels: Labels, tables: list[LabelTable]) -> Labels:
    """A column that looks like patients or sites is taken as the groups, which is the choice that cannot leak."""
    names = {each.table.header[column] for each in tables for column in each.label_columns}
    label = labels.label
    if len(names) == 1 and all(each.table.header.count(*names) == 1 for each in tables):
        label = list(filter(None, names)) or label
    group = labels.group or next((each.likely_group for each in tables if each.likely_group), None)
    return labels.model_copy(update={"label": label, "group": group})


def _whence(labels: LabelTable) -> str:
    table = labels.table
    names = [
        f'"{table.header[column]}"' if table.has_header else table.header[column] for column in labels.label_columns
    ]
    if len(names) > 1:
        return f"The labels in {table.name} are the names of its 0/1 columns: {some(names)}."
    if table.has_header:
        return f"The labels in {table.name} are its column {names[0]}."
    return f"The labels in {table.name}, which has no header, are its column {names[0]}."
