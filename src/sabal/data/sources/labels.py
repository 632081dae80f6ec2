"""Labels, groups and splits from a table."""

import re
from pathlib import Path

from sabal.config.schema import Labels
from sabal.data.sources.items import SPLIT_NAMES, Findings, Item, Location, folded
from sabal.data.sources.layout import splits_by_folder
from sabal.data.sources.matching import FileIndex
from sabal.data.sources.tables import Table, read_table, squashed
from sabal.errors import SabalError, some
from sabal.records.datasets import Skipped

_GROUP_LIKE = re.compile(
    r"(id|no|num)?(patient|pat|subject|subj|participant|person|individual|donor|case|animal|mouse|plant|tree|leaf"
    r"|specimen|slide|lesion|site|plot|location|hospital|clinic|video|session|group)"
    r"s?(u?u?id|no|nr|num|number|name|code|#)?\.?|pid"
)
_ANY_ID = re.compile(r".+([\s_-](?i:u?u?id)|[a-z]I[Dd])")
_NARROW_IT = "give as source only the folder that the table describes, or enough of each path to tell"
_SPREADSHEET_ERRORS = ("#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!")


def label_by_table(places: dict[str, Location], wanted: Labels, findings: Findings) -> list[Item]:
    table = read_table(Path(wanted.file), wanted.image, wanted.label, wanted.sheet)
    image, label = table.column("image", wanted.image), table.column("label", wanted.label)
    split = _split_column(table, wanted.split, taken=(image, label))
    group = _group_column(table, wanted.group, image, label)
    index, by_folder = FileIndex(places), splits_by_folder(places)
    if wanted.image is None:
        _check_guess(table, image, index)
    found: dict[str, tuple[int, Item]] = {}
    unlabelled = {}

    for number, row in table.rows:
        place = f"{table.name}: row {number}"
        if "\n" in row[image].strip() or "\n" in row[label].strip():
            raise SabalError(f"{place} has a line break in its image or label; is a quotation mark left open?")
        files = index.candidates(row[image])
        if len(files) > 1:
            raise SabalError(f'{place}: "{row[image]}" could be {some(files)}; {_NARROW_IT}')
        if not files:
            findings.skipped.append(Skipped(row[image], row[label], f"a row with no image (row {number})"))
            continue
        [file] = files
        if not row[label].strip() or row[label] in _SPREADSHEET_ERRORS:
            unlabelled[file] = f"a row with no label (row {number})"
            continue
        item = Item(file, places[file], row[label], by_folder.get(file))
        if split is not None and row[split].strip():
            item.split = _split_named(row[split], place)
        if group is not None:
            item.group = folded(row[group])
            if not item.group:
                raise SabalError(
                    f'{place} has no "{table.header[group]}"; fill it in, so that the test set cannot leak'
                )
        _check_agreement(table, found.setdefault(file, (number, item)), (number, item))

    if not found:
        cells = some(repr(row[image]) for _, row in table.rows[:3]) or "nothing"
        raise SabalError(
            f'no row of {table.name} has both a label and an image: its column "{table.header[image]}" starts with '
            f"{cells}, and the files are named like {some(list(places)[:3])}"
        )
    findings.skipped += [
        Skipped(file, "", unlabelled.get(file, "an image with no row")) for file in places if file not in found
    ]
    return [found[file][1] for file in places if file in found]


def _check_guess(table: Table, image: int, index: FileIndex) -> None:
    """An `id` that only counts the rows would match numbered files, and give each another's label."""
    rows = [row for _, row in table.rows[:50]]
    for column, name in enumerate(table.header):
        naming = sum(not row[column].strip().isdigit() and bool(index.candidates(row[column])) for row in rows)
        if column != image and naming > len(rows) / 2:
            raise SabalError(
                f'{table.name}: "{table.header[image]}" or "{name}" could name the images; set labels.image'
            )


def _check_agreement(table: Table, first: tuple[int, Item], second: tuple[int, Item]) -> None:
    (row_a, a), (row_b, b) = first, second
    rows = f"{table.name}: rows {row_a} and {row_b} give {a.file}"
    if folded(a.label) != folded(b.label):
        raise SabalError(f'{rows} the labels "{a.label}" and "{b.label}"; keep one')
    if (a.split, a.group) != (b.split, b.group):
        raise SabalError(f"{rows} different groups or splits; keep one")


def _split_named(cell: str, place: str) -> int:
    if folded(cell) not in SPLIT_NAMES:
        raise SabalError(f'{place}: the split "{cell}" is not train, val or test; to ignore it, set labels.split: none')
    return SPLIT_NAMES[folded(cell)]


def _split_column(table: Table, name: str | None, taken: tuple[int, ...]) -> int | None:
    """Unless one is named: the column called split, or one that holds nothing but names of splits."""
    if name is not None:
        return None if folded(name) == "none" else table.column("split", name)
    found = []
    for index, cell in enumerate(table.header):
        values = {folded(value) for value in {row[index] for _, row in table.rows}} - {""}
        if index not in taken and (squashed(cell) == "split" or (len(values) > 1 and values <= SPLIT_NAMES.keys())):
            found.append(index)
    if len(found) > 1:
        raise SabalError(f"{table.name}: {some(table.header[i] for i in found)} all give splits; set labels.split")
    return found[0] if found else None


def _group_column(table: Table, name: str | None, image: int, label: int) -> int | None:
    if name is not None:
        return None if folded(name) == "none" else table.column("group", name)
    if cell := likely_group(table, image, label):
        raise SabalError(
            f'{table.name}: several images share a "{cell}". If they were split at random, the test set '
            f"would leak. Add group: {cell} to labels to keep them together, or else group: none"
        )
    return None


def likely_group(table: Table, image: int, label: int) -> str | None:
    """The first column that is named like patients, plants or sites, and has repeated values."""
    for index, cell in enumerate(table.header):
        if index not in (image, label) and (_GROUP_LIKE.fullmatch(squashed(cell)) or _ANY_ID.fullmatch(cell)):
            pairs = [(value, folded(row[label])) for _, row in table.rows if (value := folded(row[index]))]
            values = len({value for value, _ in pairs})
            numbers_the_classes = values == len(set(pairs)) == len({label for _, label in pairs})
            if 1 < values < len(pairs) and not (numbers_the_classes and not _GROUP_LIKE.fullmatch(squashed(cell))):
                return cell
    return None
