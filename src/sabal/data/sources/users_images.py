"""A dataset of the user's own: a folder, an archive or a .npz file."""

from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sabal.config.study import Packing
from sabal.data.duplicates.search import find_duplicates
from sabal.data.images.streaming import Read, notes_on, stream
from sabal.data.packed import TEST, TRAIN, VAL
from sabal.data.packing import Contents
from sabal.data.sources.items import Findings, Item, require_opened
from sabal.data.sources.labelling import classes_of, labelled_items, odd_classes
from sabal.data.sources.listing import Listing
from sabal.data.sources.patients import group_by_patient
from sabal.data.splits import fingerprint, split, units_of
from sabal.errors import ConfigError, SabalError, some
from sabal.problems.kinds import problem_for
from sabal.records.datasets import SINGLE_LABEL, Skipped

_MOST_UNREADABLE = 0.05
_USUAL_SHARE = 0.15


def pack_own(
    source: Path, listing: Listing | None, wanted: Packing, images: Path, scratch: Path, threads: int
) -> Contents:
    """Writes `images`, and returns what goes with it. A folder comes with its `listing`."""
    findings = Findings()
    items = labelled_items(source, listing, wanted, scratch, findings)
    classes_of(items)  # what can be refused without decoding is refused now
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
    items = [item for item, outcome in outcomes if isinstance(outcome, Read)]
    reads = [outcome for outcome in survey.outcomes if isinstance(outcome, Read)]
    findings.notes += notes_on(items, reads, preparation) + group_by_patient(items, reads, wanted)
    classes = classes_of(items)
    if lost := sorted({file.label for file in unreadable} - set(classes)):
        findings.notes.append(f"Classes with no readable image were left out: {some(lost)}.")
    problem = problem_for(SINGLE_LABEL, classes)
    labels = problem.targets([item.label for item in items])
    pictures = [read.picture for read in reads]
    duplicates = find_duplicates(np.asarray(np.load(images, mmap_mode="r")), pictures, threads)
    names = [
        read.content if item.group is None else fingerprint(ascii(item.group).encode())
        for item, read in zip(items, reads, strict=True)
    ]
    units = units_of(names, duplicates, wanted.seed)
    splits = _splits(items, units.tolist(), problem.strata(labels), wanted, findings)
    findings.notes += _thin_classes(classes, labels, splits) + odd_classes(classes)
    findings.of_duplicates += _torn_pictures(items, pictures)
    return Contents(
        files=[item.file for item in items],
        fingerprints=pictures,
        labels=labels,
        splits=splits,
        units=units,
        duplicates=duplicates,
        classes=classes,
        format=preparation.format,
        remarks={item.file: read.note for item, read in zip(items, reads, strict=True) if read.note},
        has_groups=any(item.group is not None for item in items),
        given_splits=tuple(sorted({item.split for item in items if item.split})),
        findings=replace(findings, skipped=findings.skipped + unreadable),
    )


def _splits(
    items: list[Item], units: list[int], strata: NDArray[np.int64], wanted: Packing, findings: Findings
) -> NDArray[np.uint8]:
    """Given splits are kept, and one that is missing is cut from the training images."""
    splits = np.array([item.split or TRAIN for item in items], np.uint8)
    shares = {}
    for name, number, share in (("val", VAL, wanted.val), ("test", TEST, wanted.test)):
        if number in splits and share is not None:
            raise ConfigError("split", name, message=f"the source has {name} images of its own; remove this setting")
        shares[name] = 0 if number in splits else _USUAL_SHARE if share is None else share

    # An image without a split follows its group or its twin into a given one.
    given = {unit: item.split for unit, item in zip(units, items, strict=True) if item.split}
    for row, (unit, item) in enumerate(zip(units, items, strict=True)):
        if item.split is None and unit in given:
            splits[row] = given[unit]
    free = [row for row in np.flatnonzero(splits == TRAIN).tolist() if units[row] not in given]
    splits[free] = split(np.array(units)[free], strata[free].tolist(), **shares)

    if TEST not in splits:
        raise SabalError("it has too few distinct images or groups to set any aside for testing")
    sides = Counter(unit for unit, _ in set(zip(units, splits.tolist(), strict=True)))
    if leaking := [item.file for unit, item in zip(units, items, strict=True) if sides[unit] > 1]:
        findings.of_duplicates.append(
            f"The given splits were kept, but the same picture or group is in more than one, "
            f"which flatters the scores: {some(leaking)}."
        )
    return splits


def _thin_classes(classes: list[str], labels: NDArray[np.int64], splits: NDArray[np.uint8]) -> list[str]:
    counts = np.bincount(labels, minlength=len(classes))
    tested = set(labels[splits == TEST].tolist())
    notes = []
    if single := [name for name, count in zip(classes, counts, strict=True) if count == 1]:
        notes.append(f"Classes with one image are trained on and not tested: {some(single)}.")
    if untested := [name for number, name in enumerate(classes) if number not in tested and counts[number] > 1]:
        notes.append(f"Classes with no test image are left out of the test scores: {some(untested)}.")
    return notes


def _torn_pictures(items: list[Item], pictures: list[bytes]) -> list[str]:
    labels_of = defaultdict(set)
    for item, picture in zip(items, pictures, strict=True):
        labels_of[picture].add(item.label)
    torn = [item.file for item, picture in zip(items, pictures, strict=True) if len(labels_of[picture]) > 1]
    return [f"The same picture has different labels: {some(torn)}."] if torn else []
