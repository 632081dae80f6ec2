"""A dataset of the user's own: a folder, an archive or a .npz file."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from sabal.config.study import Packing
from sabal.data.duplicates.search import find_duplicates
from sabal.data.images.streaming import notes_on, stream
from sabal.data.own_splits import Images, own_splits
from sabal.data.packed import TRAIN, Pair
from sabal.data.packing import Contents, counts_of
from sabal.data.readers import READERS
from sabal.data.sources.items import Findings, Item, require_opened
from sabal.data.sources.labelling import labelled_items
from sabal.data.sources.listing import Listing
from sabal.data.sources.patients import group_by_patient
from sabal.data.splits import fingerprint, units_of
from sabal.errors import SabalError, some
from sabal.problems.kinds import PROBLEMS
from sabal.records.datasets import Skipped
from sabal.records.kept_sides import KeptSides, SidesFiles

_MOST_UNREADABLE = 0.05


def pack_own(
    source: Path,
    listing: Listing | None,
    wanted: Packing,
    images: Path,
    scratch: Path,
    threads: int,
    kept: KeptSides | None = None,
) -> Contents:
    """Writes `images`, and returns what goes with it. A folder comes with its `listing`."""
    findings, reader = Findings(), READERS[wanted.task]
    items = labelled_items(source, listing, wanted, scratch, findings)
    expected = reader.classes(items, findings)  # what can be refused without decoding is refused now
    preparation, survey = stream(items, wanted, images, threads)

    outcomes = list(zip(items, survey.outcomes, strict=True))
    unreadable = [Skipped(item.file, item.label, why) for item, why in outcomes if isinstance(why, str)]
    for file, _, why in unreadable:
        require_opened(file, why, listing.images[file] if listing else None)
    if len(unreadable) > _MOST_UNREADABLE * len(items):
        raise SabalError(
            f"{len(unreadable):,} of its {len(items):,} files cannot be read, which is more than 5%: "
            f"{some(f'{file}: {why}' for file, _, why in unreadable)}. Mend or remove them"
        )
    items = [item for item, outcome in outcomes if not isinstance(outcome, str)]
    reads = survey.reads()
    findings.notes += notes_on(items, reads, preparation) + group_by_patient(items, reads, wanted)
    classes = reader.classes(items, findings)
    if lost := sorted(set(expected) - set(classes)):
        findings.notes.append(f"Classes with no readable image were left out: {some(lost)}.")
    problem = PROBLEMS[wanted.task](classes)
    labels = problem.targets([item.target for item in items])
    pictures = [read.picture for read in reads]
    duplicates = find_duplicates(np.asarray(np.load(images, mmap_mode="r")), pictures, threads)
    names = [
        read.content if item.group is None else fingerprint(ascii(item.group).encode())
        for item, read in zip(items, reads, strict=True)
    ]
    units = units_of(names, duplicates, wanted.seed)
    rows = Images(items, reads, units, problem.strata(labels))
    splits, sides = own_splits(rows, wanted, kept or KeptSides(SidesFiles()), findings)
    findings.notes += reader.notes(classes, counts_of(problem, labels, splits))
    findings.of_duplicates += _torn_pictures(items, duplicates)
    return Contents(
        files=[item.file for item in items],
        fingerprints=pictures,
        labels=labels,
        splits=splits,
        units=units,
        duplicates=duplicates,
        classes=classes,
        task=wanted.task,
        target_units=problem.units_of(labels[splits == TRAIN]),
        summary=reader.described(classes, items),
        format=preparation.format,
        remarks={item.file: read.note for item, read in zip(items, reads, strict=True) if read.note},
        has_groups=any(item.group is not None for item in items),
        given_splits=tuple(sorted({item.split for item in items if item.split})),
        findings=replace(findings, skipped=findings.skipped + unreadable),
        sides=sides,
        metadata={name: [item.metadata[at] for item in items] for at, name in enumerate(findings.metadata_names)},
    )


def _torn_pictures(items: list[Item], duplicates: list[Pair]) -> list[str]:
    """Each exact copy is paired with the first of its kind."""
    exact = [pair for pair in duplicates if pair.similarity == 1]
    firsts = {one for one, other, _ in exact if items[one].label != items[other].label}
    torn = [items[row].file for row in sorted(firsts | {other for one, other, _ in exact if one in firsts})]
    return [f"The same picture has different labels: {some(torn)}."] if torn else []
