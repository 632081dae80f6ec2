"""How far a score would differ on other images, found by leaving out one whole group at a time."""

from dataclasses import dataclass
from typing import Any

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

    @property
    def least_variance(self) -> float:
        """Of a difference: as if each side had been right on one more image alone (Bonett and Price, 2012)."""
        return 2 / float(self.images) ** 2

    @property
    def reach(self) -> float:
        """The greatest difference that two such scores can have."""
        return 1

    @property
    def size(self) -> float:
        """What the width of an interval is to be seen against."""
        return 1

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


class ErrorEstimate(Estimate):
    """A positive number without an upper bound."""

    @property
    def least_variance(self) -> float:
        return 0

    @property
    def reach(self) -> float:
        return np.inf

    @property
    def size(self) -> float:
        return 4 * float(self.value)

    @np.errstate(divide="ignore", invalid="ignore", over="ignore")
    def interval(self) -> Floats:
        """Student's, for the logarithm, since a mean of errors is skewed. NaN from a single group. 95%."""
        relative = np.sqrt((np.square(self.shifts / self.value) * (1 - self.leverage)).sum()) if self.value else 0
        ends = self.value * np.exp(np.array([-1, 1]) * t_quantile(self.groups - 1) * relative)
        return np.where((self.groups > 1.5) & np.isfinite(ends), ends, np.nan)


class ExplainedEstimate(ErrorEstimate):
    """One less such a number, as R² is."""

    @property
    def size(self) -> float:
        return 1

    def interval(self) -> Floats:
        rest = ErrorEstimate(1 - self.value, self.shifts, self.shares, self.images, self.leverage)
        return 1 - rest.interval()[::-1]


class Blocks:
    """The groups of some images. An image that belongs to none is a group of its own."""

    def __init__(self, groups: Integers, columns: int = 1) -> None:
        self.of_image = np.unique(groups, return_inverse=True)[1] % (_MOST_CELLS // columns)
        self.count = int(self.of_image.max()) + 1

    def sums(self, values: NDArray[Any]) -> Floats:
        """For each group, of a value or a row of values for each image."""
        if values.ndim == 2:
            return np.column_stack([self.sums(column) for column in values.T])
        return np.bincount(self.of_image, values, self.count).astype(np.float64)

    def mean(self, values: NDArray[Any]) -> Estimate:
        return ratio(self.sums(values), self.sums(np.ones(len(values))))


class Jackknife:
    """Some images with one class each."""

    def __init__(self, labels: Integers, groups: Integers, classes: int) -> None:
        self._labels, self._classes = labels, classes
        self._blocks = Blocks(groups, classes).of_image
        self._support = self._count(labels)

    def estimate(self, name: str, predicted: Integers) -> Estimate:
        """`accuracy`, `balanced_accuracy` or `macro_f1`; or, by class, `recall`, `precision` or `f1`."""
        right, support = self._count(predicted, predicted == self._labels), self._support
        if name == "accuracy":
            return ratio(right.sum(1), support.sum(1))
        if name == "precision":
            return ratio(right, self._count(predicted))
        by_class = ratio(2 * right, support + self._count(predicted)) if "f1" in name else ratio(right, support)
        return by_class if name in ("recall", "f1") else mean_over_classes(by_class, support)

    def _count(self, classes: Integers, weights: NDArray[np.bool_] | None = None) -> Floats:
        """For each group and each class."""
        cells = self._blocks * self._classes + classes
        counts = np.bincount(cells, weights, (int(self._blocks.max()) + 1) * self._classes)
        return counts.reshape(-1, self._classes).astype(np.float64)


def mean_over_classes(by_class: Estimate, support: Floats) -> Estimate:
    """Over those that have images. `support` has their number for each group and each class."""
    sizes = support.sum(0)
    present = sizes > 0
    if not present.any():
        return ratio(support.sum(1), np.ones(len(support)))
    parts = support[:, present] / sizes[present]
    shares = parts.mean(1)
    images = present.sum() ** 2 / (1 / sizes[present]).sum()
    values, count = by_class.value[present], present.sum()
    # A group that is all there is of a class takes the class with it, and the others stand in for its variance.
    stand_in = (values.mean() - values) * count / max(1, count - 1)
    shifts = np.where(parts == 1, stand_in, by_class.shifts[:, present])
    leverage = np.where((parts == 1).any(1), shares, np.square(parts).sum(1) / parts.sum(1).clip(1e-300))
    return Estimate(values.mean(), shifts.mean(1), shares, images, leverage)


@np.errstate(divide="ignore", invalid="ignore")
def ratio(top: Floats, bottom: Floats) -> Estimate:
    total = bottom.sum(0)
    value = top.sum(0) / total
    shifts = np.where(bottom < total, (top.sum(0) - top) / (total - bottom) - value, 0)
    return Estimate(value, shifts, bottom / total, total, bottom / total)
