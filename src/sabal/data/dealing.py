"""Dealing new images to the splits, around those that have a side already, so that each class has its shares.

Units are taken in their seeded order, for testing from one end and for validation from the other. One that is too
large for what is left of a share is passed over, so a huge set of duplicates stays in training.
"""

from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import NDArray

from sabal.data.packed import TEST, TRAIN, VAL

UNDEALT = 255
MOST_EXCESS = 0.2  # of all the images, by which a split may be larger than was asked
Makeup = tuple[tuple[int, int], ...]  # of a unit: each of its classes, with its count of images


def deal(
    units: NDArray[np.int64], labels: NDArray[np.int64], kept: NDArray[np.uint8], val: float, test: float
) -> NDArray[np.uint8]:
    """`kept` with a split in place of each UNDEALT. A unit's images are either all UNDEALT or none."""
    new = kept == UNDEALT
    splits = np.where(new, TRAIN, kept).astype(np.uint8)
    if not new.any():
        return splits
    totals = np.bincount(labels)
    waiting = _makeups(units[new], labels[new])
    bases = _bases(units, labels, val, test)
    for side, share in ((TEST, test), (VAL, val)):
        if share:
            held, training = (np.bincount(labels[splits == each], minlength=len(totals)) for each in (side, TRAIN))
            hand = _Hand(share * bases, totals, held, training)
            taken = hand.fill(dict(reversed(waiting.items())) if side == TEST else waiting, share)
            splits[np.isin(units, taken)] = side
            for unit in taken:
                del waiting[unit]
    return splits


def _makeups(units: NDArray[np.int64], labels: NDArray[np.int64]) -> dict[int, Makeup]:
    """In the units' order."""
    makeups: dict[int, Makeup] = {}
    for unit, label, count in zip(*(each.tolist() for each in _counted(units, labels)), strict=True):
        makeups[unit] = (*makeups.get(unit, ()), (label, count))
    return makeups


def _counted(units: NDArray[np.int64], labels: NDArray[np.int64]) -> tuple[NDArray[np.int64], ...]:
    """Each unit and class that occur together, and how often."""
    classes = int(labels.max()) + 1
    pairs, counts = np.unique(units * classes + labels, return_counts=True)
    return pairs // classes, pairs % classes, counts


def _bases(units: NDArray[np.int64], labels: NDArray[np.int64], val: float, test: float) -> NDArray[np.float64]:
    """What each class's shares are shares of: its images, unless a huge unit would be most of what is trained on."""
    totals = np.bincount(labels)
    _, classes, counts = _counted(units, labels)
    is_huge = counts > np.maximum(1, 2 * max(val, test) * totals[classes])
    others = totals - np.bincount(classes[is_huge], counts[is_huge], len(totals))
    return np.minimum(totals, others * max(1, 0.5 / (val + test or 1)), dtype=np.float64)


class _Hand:
    """The validation or the test set, while it is filled. Its lists are by class."""

    def __init__(self, wanted: NDArray[np.float64], *counts: NDArray[np.int64]) -> None:
        self._wanted: list[float] = wanted.tolist()
        self._totals, self._held, self._training = (each.tolist() for each in counts)
        self._size = sum(self._held)
        self._taken: set[int] = set()

    def fill(self, units: dict[int, Makeup], share: float) -> list[int]:
        """Many small units make a better sample than one large one, so they come first."""
        self._take(units.items(), lambda makeup: self._is_small(makeup) and self._excess(makeup, 1) <= 0)
        self._take(units.items(), lambda makeup: self._excess(makeup, 1) <= 0)
        sizes = {makeup: _size(makeup) for makeup in set(units.values())}
        smallest_first = sorted(units.items(), key=lambda unit: sizes[unit[1]])
        self._take(smallest_first, lambda makeup: self._excess(makeup, 0.5) <= 0)  # rounds to the nearest
        most = (share + MOST_EXCESS) * sum(self._totals)
        self._take(smallest_first, lambda makeup: self._lacks_class(makeup) and self._has_room(makeup, most))
        return list(self._taken)

    def _take(self, units: Iterable[tuple[int, Makeup]], is_wanted: Callable[[Makeup], bool]) -> None:
        """Every class keeps a training image. The hand only grows, so a makeup that is refused once stays so."""
        refused = set()
        for unit, makeup in units:
            if makeup in refused or unit in self._taken:
                continue
            if not (is_wanted(makeup) and all(count < self._training[label] for label, count in makeup)):
                refused.add(makeup)
                continue
            self._taken.add(unit)
            for label, count in makeup:
                self._held[label] += count
                self._training[label] -= count
                self._size += count

    def _excess(self, makeup: Makeup, part: float) -> float:
        """How far its classes would be over their shares with that part of the unit, by how much of each it has."""
        return float(
            sum(n * (self._held[label] + part * n - self._wanted[label]) / self._totals[label] for label, n in makeup)
        )

    def _is_small(self, makeup: Makeup) -> bool:
        return all(count <= max(1, self._wanted[label] / 2) for label, count in makeup)

    def _lacks_class(self, makeup: Makeup) -> bool:
        return any(not self._held[label] for label, _ in makeup)

    def _has_room(self, makeup: Makeup, most: float) -> bool:
        return _size(makeup) == 1 or self._size + _size(makeup) <= most


def _size(makeup: Makeup) -> int:
    return sum(count for _, count in makeup)
