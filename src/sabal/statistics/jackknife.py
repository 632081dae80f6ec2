"""How far a score would differ on other images, found by leaving out one whole group at a time."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
_MOST_CELLS = 2_000_000  # groups times classes; past this, groups are left out several at a time
_LEAST_FREEDOM = 0.1  # one group alone gives an interval that holds every score


def t_quantile(freedom: Floats | float, error: float = 0.05) -> Floats:
    from scipy.special import stdtrit  # which packing and predicting need not wait for

    quantile: Floats = stdtrit(np.maximum(freedom, _LEAST_FREEDOM), 1 - error / 2)
    return quantile


@dataclass(frozen=True)
class Estimate:
    """A score between 0 and 1, or one for each class. NaN where no image bears on it."""

    value: Floats
    shifts: Floats  # for each group, how the score changes without it
    shares: Floats  # for each group, its part of the score's weight
    images: Floats  # how many images of equal weight would tell as much
    leverage: Floats  # for each group, its part of the classes that it has images of

    @property
    def groups(self) -> Floats:
        """Kish's effective number."""
        return np.asarray(1 / np.square(self.shares).sum(0))

    @property
    def variance(self) -> Floats:
        return np.asarray((np.square(self.shifts) * (1 - self.leverage)).sum(0))

    @np.errstate(divide="ignore", invalid="ignore")
    def interval(self) -> Floats:
        """Wilson's, for as many images as the groups are worth (after Korn and Graubard, 1998). 95%."""
        share, images, groups = self.value, self.images, self.groups
        # Few groups understate their variance. Without groups, the factors leave that of a proportion.
        variance = self.variance * groups / (groups - 1) * (1 - 1 / images) ** 2
        worth = np.where(self.variance > 1e-20, share * (1 - share) / variance, groups)
        # What groups add to the variance is itself uncertain, the more so if a few of them make most of it.
        telling = np.fmin(groups, 2 * np.square(self.shifts).sum(0) ** 2 / (self.shifts**4).sum(0))
        freedom = np.maximum(telling - 1, np.fmin(2, groups - 1))
        added = np.maximum(1 / worth - 1 / images, 0) * t_quantile(freedom) ** 2
        pseudo = t_quantile(np.inf) ** 2 / images + added
        centre, half = share + pseudo / 2, np.sqrt(pseudo * share * (1 - share) + pseudo**2 / 4)
        return np.clip(np.stack([centre - half, centre + half], -1) / (1 + pseudo)[..., None], 0, 1)


class Jackknife:
    """Some labelled images. One that belongs to no group is a group of its own."""

    def __init__(self, labels: Integers, groups: Integers, classes: int) -> None:
        self._labels, self._classes = labels, classes
        self._blocks = np.unique(groups, return_inverse=True)[1] % (_MOST_CELLS // classes)
        self._support = self._count(labels)

    def estimate(self, name: str, predicted: Integers) -> Estimate:
        """`accuracy`, `balanced_accuracy` or `macro_f1`; or, by class, `recall`, `precision` or `f1`."""
        right, support = self._count(predicted, predicted == self._labels), self._support
        if name == "accuracy":
            return _ratio(right.sum(1), support.sum(1))
        if name == "precision":
            return _ratio(right, self._count(predicted))
        by_class = _ratio(2 * right, support + self._count(predicted)) if "f1" in name else _ratio(right, support)
        if name in ("recall", "f1"):
            return by_class
        sizes = support.sum(0)
        present = sizes > 0
        parts = support[:, present] / sizes[present]
        shares = parts.mean(1)
        images = present.sum() ** 2 / (1 / sizes[present]).sum()
        values, count = by_class.value[present], present.sum()
        # A group that is all there is of a class takes the class with it, and the others stand in for its variance.
        stand_in = (values.mean() - values) * count / max(1, count - 1)
        shifts = np.where(parts == 1, stand_in, by_class.shifts[:, present])
        leverage = np.where((parts == 1).any(1), shares, np.square(parts).sum(1) / parts.sum(1))
        return Estimate(values.mean(), shifts.mean(1), shares, images, leverage)

    def _count(self, classes: Integers, weights: NDArray[np.bool_] | None = None) -> Floats:
        """For each group and each class."""
        cells = self._blocks * self._classes + classes
        counts = np.bincount(cells, weights, (int(self._blocks.max()) + 1) * self._classes)
        return counts.reshape(-1, self._classes).astype(np.float64)


@np.errstate(divide="ignore", invalid="ignore")
def _ratio(top: Floats, bottom: Floats) -> Estimate:
    total = bottom.sum(0)
    value = top.sum(0) / total
    shifts = np.where(bottom < total, (top.sum(0) - top) / (total - bottom) - value, 0)
    return Estimate(value, shifts, bottom / total, total, bottom / total)
