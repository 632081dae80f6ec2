"""The images of a user's source with their labels, before any is decoded."""

import re
from pathlib import Path

from sabal.config.schema import new_names
from sabal.config.study import Packing
from sabal.config.tasks import SINGLE_LABEL
from sabal.data.readers import READERS
from sabal.data.sources.archives import unpack
from sabal.data.sources.arrays import read_arrays
from sabal.data.sources.choosing import excluded
from sabal.data.sources.copies import nested_copies
from sabal.data.sources.folder_names import folders_above
from sabal.data.sources.groups import group_by_pattern, group_versions
from sabal.data.sources.items import MASK, Files, Findings, Item, Location, folded, natural_order
from sabal.data.sources.label_tables import LabelTable, open_tables
from sabal.data.sources.labels import label_by_tables
from sabal.data.sources.layout import NoClassFolders, label_by_folder
from sabal.data.sources.listing import Listing, suffix_of
from sabal.data.sources.masks import masks_among
from sabal.data.sources.settling import exclude_line
from sabal.errors import SabalError, some
from sabal.records.datasets import Skipped

_HARMLESS_SUFFIXES = {
    ".txt",
    ".md",
    ".csv",
    ".tsv",
    ".xlsx",
    ".json",
    ".jsonl",
    ".xml",
    ".ini",
    ".yaml",
    ".xmp",
    ".aae",
}


def labelled_items(
    source: Path, listing: Listing | None, wanted: Packing, scratch: Path, findings: Findings
) -> list[Item]:
    if is_npz(source):
        return READERS[wanted.task].chosen(read_arrays(source, scratch, wanted.task), wanted.classes, findings)
    files = files_of(source, listing, wanted, scratch, findings)
    return items_of(files, open_tables(files, wanted) if wanted.labels else [], wanted, findings)


def is_npz(source: Path) -> bool:
    return source.is_file() and source.suffix.lower() == ".npz"


def files_of(source: Path, listing: Listing | None, wanted: Packing, scratch: Path, findings: Findings) -> Files:
    """The images of a folder, which comes with its `listing`, or of an archive."""
    if listing:
        root = str(source)
        places = {name: Location(f"{root}/{name}") for name in listing.images}
    else:
        places, listing = unpack(source, scratch / "members")
    dangling = {name: target for name, target in listing.dangling.items() if suffix_of(name) not in _HARMLESS_SUFFIXES}
    set_aside: list[str] = []

    def leave_out(skipped: list[Skipped]) -> None:
        findings.skipped += skipped
        for file, _, _ in skipped:
            places.pop(file, None)
            dangling.pop(file, None)
            set_aside.append(file)

    for pattern in wanted.exclude or ():
        if not (matching := excluded(places | dangling, pattern)):
            findings.notes.append(f"The pattern {pattern} of exclude matches no image; paths start below the source.")
        leave_out(matching)
    if dangling:
        links = some(f"{name} (to {target})" for name, target in sorted(dangling.items()))
        raise SabalError(
            f"it has links to what is not there: {links}. If a drive is away, run again when it is back; otherwise "
            f"mend or remove them, or write {exclude_line(dangling)}"
        )
    others = sorted(listing.other_suffixes.items())
    ignored = some(f"{count:,} {suffix}" for suffix, count in others if suffix and suffix not in _HARMLESS_SUFFIXES)
    if not places and set_aside:
        raise SabalError(f"exclude leaves none of the {len(set_aside):,} images of {source}")
    if not places:
        raise SabalError(f"{source} holds no images" + (f" that sabal reads; it has {ignored}" if ignored else ""))
    if ignored:
        findings.notes.append(f"Files of other kinds were ignored: {ignored}.")
    leave_out(nested_copies(places))
    leave_out(masks_among(places))
    accounted_for = folders_above(f"{file}/" for file in set_aside)
    return Files(source, places, [folder for folder in listing.folders if folder not in accounted_for], set_aside)


def items_of(files: Files, tables: list[LabelTable], wanted: Packing, findings: Findings) -> list[Item]:
    """Without `tables`, the folders name the classes."""
    if tables:
        items = label_by_tables(files, tables, wanted, findings)
    elif wanted.task != SINGLE_LABEL:
        raise NoClassFolders(f"{wanted.task} takes its labels from a table; name one with labels: {{file: ...}}")
    else:
        items = label_by_folder(files, set(map(folded, new_names(wanted.classes or []))), findings)
        if not wanted.classes and any(why == MASK for _, _, why in findings.skipped):
            findings.notes += _numbered_specimens({item.label for item in items})
    items = READERS[wanted.task].chosen(items, wanted.classes, findings)
    if wanted.group_from_name:
        group_by_pattern(items, wanted.group_from_name, findings)
    group_versions(items, findings)
    return items


def _numbered_specimens(classes: set[str]) -> list[str]:
    """Where masks hold the labels, folders like part01 and part02 are often the objects that were photographed."""
    stems = {re.sub(r"\d+$", "", folded(name)) for name in classes}
    if len(classes) < 2 or len(stems) > 1 or re.match("class|label|grade|type|$", stems.pop()):
        return []
    return [
        f"The classes {some(sorted(classes, key=natural_order))} differ only in a number, so they may be specimens. "
        "sabal takes no labels from masks; if that is where they are, put them in a table."
    ]
