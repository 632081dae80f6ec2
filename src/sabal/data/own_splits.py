"""The splits of a user's images: those that the source gives, then those that were kept, and the rest dealt."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sabal.config.study import Packing
from sabal.data.dealing import UNDEALT, deal
from sabal.data.images.streaming import Read
from sabal.data.old_sides import former_names, sides_in_runs
from sabal.data.packed import SPLITS, TEST, TRAIN, VAL
from sabal.data.shares import check_shares
from sabal.data.sources.items import Findings, Item
from sabal.errors import ConfigError, SabalError, some
from sabal.records.folders import RunFolder
from sabal.records.kept_sides import KeptSides
from sabal.records.sides import GIVEN, USUAL_SHARE, Side, as_read, content_cell, dealt_by

Splits = NDArray[np.uint8]
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Images:
    """Row by row."""

    items: list[Item]
    reads: list[Read]
    units: NDArray[np.int64]
    strata: NDArray[np.int64]

    def least(self, splits: Splits) -> Splits:
        return _least(self.units, splits)

    def beside(self, chosen: Mask) -> Mask:
        """Those images, and the others of their units."""
        return np.isin(self.units, self.units[chosen])

    def named(self, chosen: Mask) -> str:
        return some(self.items[row].file for row in np.flatnonzero(chosen).tolist())


def own_splits(images: Images, wanted: Packing, kept: KeptSides, findings: Findings) -> tuple[Splits, list[Side]]:
    """Given the sides that it returns, it returns them again with the same notes. The cache relies on that."""
    items, dealer = images.items, dealt_by(wanted)
    known = [(as_read(item.file), content_cell(read.content)) for item, read in zip(items, images.reads, strict=True)]
    given = np.array([item.split or UNDEALT for item in items], np.uint8)
    is_given, shares = given != UNDEALT, _shares(given, wanted)
    rows = [None if item.split else row for item, row in zip(items, _recall(images, known, kept, dealer), strict=True)]
    before = np.array([SPLITS.index(row.split) if row else UNDEALT for row in rows], np.uint8)
    hashes = zip(rows, known, strict=True)
    is_new = ~is_given & np.array([not row or row.content not in (hashed, "") for row, (_, hashed) in hashes])

    splits = _with_their_units(images, given, before, is_new)
    free, afresh = np.flatnonzero(~images.beside(is_given)), _how_to_deal_afresh(kept)
    # From old runs alone it is not known which images were trained on, so none may become a test image.
    test = 0 if kept.files.old_runs and TEST in before else shares[TEST]
    splits[free] = deal(images.units[free], images.strata[free], splits[free], shares[VAL], test)
    cut = [items[row] for row in free.tolist()]
    strata = len(np.unique(images.strata[free]))
    findings.notes += check_shares(cut, images.units[free], splits[free], is_new[free], shares, afresh, strata)
    if TEST not in splits and any(rows):
        raise SabalError(f"none of its test images is left, and images keep their sides; add new ones, or {afresh}")
    if TEST not in splits:
        raise SabalError("it has too few distinct images or groups to set any aside for testing")
    sides = [
        Side(item.file, SPLITS[split], _moved_from(row, SPLITS[split]), hashed, GIVEN if item.split else dealer)
        for item, split, row, (_, hashed) in zip(items, splits.tolist(), rows, known, strict=True)
    ]
    _explain(images, splits, sides, is_given, findings)
    findings.of_duplicates += _overruled(known, sides, kept)
    return splits, sides


def _shares(given: Splits, wanted: Packing) -> dict[int, float]:
    """A split that the source does not give is cut from its training images."""
    shares = {}
    for side, share in ((TEST, wanted.test), (VAL, wanted.val)):
        if side in given and share is not None:
            message = f"the source has {SPLITS[side]} images of its own; remove this setting"
            raise ConfigError("split", SPLITS[side], message=message)
        shares[side] = 0 if side in given else USUAL_SHARE if share is None else share
    return shares


def _recall(images: Images, known: list[tuple[str, str]], kept: KeptSides, dealer: str) -> list[Side | None]:
    files = [file for file, _ in known]
    if kept.files.old_runs:
        return sides_in_runs([RunFolder(run) for run in kept.files.old_runs], files)
    if kept.files.old_data:
        files = former_names(kept.files.old_data, files, [read.picture for read in images.reads])
        known = [(file, hashed) for file, (_, hashed) in zip(files, known, strict=True)]
    return kept.recall(known, dealer)


def _with_their_units(images: Images, given: Splits, before: Splits, is_new: Mask) -> Splits:
    """A new image takes its unit's side. A unit on several sides goes towards training, which flatters no model.

    Duplicates that have only now been found, as at another size, stay apart unless a new image joins them.
    """
    items, is_with_given = images.items, images.beside(given != UNDEALT)
    numbers: dict[str | None, int] = {}
    groups = np.array([numbers.setdefault(item.group, len(numbers)) for item in items])
    is_torn_group = (groups != numbers.get(None)) & (before != _least(groups, before)) & ~is_with_given
    splits = np.where(images.beside(is_new | is_torn_group), images.least(before), before)

    # An image without a split follows its group or its twin into a given one. One given for training stays there.
    follows = is_with_given & (splits == UNDEALT)
    splits[follows] = np.where([item.split == TRAIN for item in items], TRAIN, images.least(given))[follows]
    return np.where(given == UNDEALT, splits, given)


def _least(sets: NDArray[np.int64], splits: Splits) -> Splits:
    """For each image, that side in its set which a model knows best; UNDEALT if the set has none."""
    least = np.full(sets.max() + 1, UNDEALT, np.uint8)
    np.minimum.at(least, sets, splits)
    return least[sets]


def _moved_from(row: Side | None, split: str) -> str:
    if not row:
        return ""
    return row.moved_from or (row.split if row.split != split else "")


def _how_to_deal_afresh(kept: KeptSides) -> str:
    is_old = kept.files.old_data or kept.files.old_runs
    return f"delete {'results/summary.csv' if is_old else kept.files.current} to deal the splits afresh"


def _explain(images: Images, splits: Splits, sides: list[Side], is_given: Mask, findings: Findings) -> None:
    if moved := [f"{s.file} (from {s.moved_from} to {s.split})" for s in sides if s.moved_from not in ("", s.split)]:
        findings.notes.append(
            f"{len(moved):,} {'image has' if len(moved) == 1 else 'images have'} changed sides, to stay with a "
            f"duplicate or a group: {some(moved)}. Scores from before that are of other images."
        )
    is_torn, is_with_given = images.beside(splits != images.least(splits)), images.beside(is_given)
    if (is_torn & is_with_given).any():
        findings.of_duplicates.append(
            "The given splits were kept, but the same picture or group is in more than one, "
            f"which flatters the scores: {images.named(is_torn & is_with_given)}."
        )
    if (is_torn & ~is_with_given).any():
        findings.notes.append(
            "Images kept their sides, but the same picture is on more than one, which flatters the scores: "
            f"{images.named(is_torn & ~is_with_given)}. Set them to train in the dataset's file in results/splits."
        )
    for side in (VAL, TEST):
        if (is_given & (splits == side)).any() and (others := (splits == side) & ~is_with_given).any():
            findings.notes.append(
                f"Besides the given {SPLITS[side]} images, {others.sum():,} others stay on that side: "
                f"{images.named(others)}. To use only the given ones, delete the dataset's file in results/splits."
            )


def _overruled(known: list[tuple[str, str]], sides: list[Side], kept: KeptSides) -> list[str]:
    listed = {(side.file, side.content): side.split for side in kept.current if side.dealt_by == GIVEN}
    given = [(image, side) for image, side in zip(known, sides, strict=True) if side.dealt_by == GIVEN]
    files = [side.file for image, side in given if listed.get(image, side.split) != side.split]
    return [f"The source decides the splits that it gives, not results/splits: {some(files)}."] if files else []
