"""The images of a user's source with their labels, before any is decoded."""

from pathlib import Path

from sabal.config.study import Packing
from sabal.data.packed import TRAIN
from sabal.data.sources.archives import unpack
from sabal.data.sources.arrays import read_arrays
from sabal.data.sources.items import Findings, Item, Location, folded, natural_order, unify_labels
from sabal.data.sources.labels import label_by_table
from sabal.data.sources.layout import label_by_folder
from sabal.data.sources.listing import Listing
from sabal.errors import ConfigError, SabalError, some, suggest

MOST_CLASSES = 10_000
_HARMLESS_SUFFIXES = {"", ".txt", ".md", ".csv", ".tsv", ".xlsx", ".json", ".xml", ".ini", ".yaml", ".xmp", ".aae"}


def labelled_items(
    source: Path, listing: Listing | None, wanted: Packing, scratch: Path, findings: Findings
) -> list[Item]:
    if source.is_file() and source.suffix.lower() == ".npz":
        items = read_arrays(source, scratch)
    else:
        if listing:
            places = {name: Location(f"{source}/{name}") for name in listing.images}
        else:
            places, listing = unpack(source, scratch / "members")
        others = sorted(listing.other_suffixes.items())
        ignored = some(f"{count:,} {suffix}" for suffix, count in others if suffix not in _HARMLESS_SUFFIXES)
        if not places:
            raise SabalError(f"{source} holds no images" + (f" that sabal reads; it has {ignored}" if ignored else ""))
        if ignored:
            findings.notes.append(f"Files of other kinds were ignored: {ignored}.")
        if wanted.labels:
            items = label_by_table(places, wanted.labels, findings)
        else:
            items = label_by_folder(places, listing.folders, bool(wanted.classes), findings)
    unify_labels(items, findings)
    return _chosen(items, wanted.classes)


def _chosen(items: list[Item], classes: list[str] | None) -> list[Item]:
    if classes is None:
        return items
    known = {folded(label): label for label in sorted({item.label for item in items}, key=natural_order)}
    for name in classes:
        if folded(name) not in known:
            raise ConfigError("classes", message=f'unknown class "{name}"; {suggest(name, known.values())}')
    kept = {known[folded(name)] for name in classes}
    return [item for item in items if item.label in kept]


def classes_of(items: list[Item]) -> list[str]:
    classes = sorted({item.label for item in items}, key=natural_order)
    if len(classes) > MOST_CLASSES:
        raise SabalError(
            f"it has {len(classes):,} classes, and sabal's limit is {MOST_CLASSES:,}; are these the labels?"
        )
    if len(classes) < 2:
        raise SabalError(f'a classifier needs two classes or more, and it has only "{some(classes)}"')
    learnt = {item.label for item in items if item.split in (None, TRAIN)}
    if unseen := [name for name in classes if name not in learnt]:
        raise SabalError(
            f"there are test or validation images but no training images of {some(unseen)}; "
            "add some, or choose the others with classes: [...]"
        )
    return classes


def odd_classes(classes: list[str]) -> list[str]:
    notes = []
    gaps, names = ("nan", "n/a", "?", "-", "null"), set(classes)
    if odd := [name for name in classes if folded(name) in gaps or (name.endswith(".0") and name[:-2] in names)]:
        notes.append(f"These were kept as classes of their own, though they may be gaps or slips: {some(odd)}.")
    return notes
