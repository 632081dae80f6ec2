"""The difference between two experiments on the same test images."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sabal.statistics.jackknife import Estimate, Floats, t_quantile


@dataclass(frozen=True)
class Difference:
    value: float
    low: float
    high: float
    of_recipes: bool  # the interval covers other seeds too; otherwise it is about these very models

    @property
    def is_clear(self) -> bool:
        return self.low > 0 or self.high < 0


def compare(ours: Sequence[Estimate], theirs: Sequence[Estimate], comparisons: int = 1) -> Difference:
    """Each side has an estimate for each seed. All of `comparisons` intervals hold together 95% of the time."""
    error, sample = 0.05 / comparisons, ours[0]  # Bonferroni
    values = [np.array([each.value for each in side]) for side in (ours, theirs)]
    shifts = [np.array([each.shifts for each in side]) for side in (ours, theirs)]

    def variance(changes: Floats) -> float:
        return float(replace(sample, shifts=changes).variance)

    # As if each had been right on one more image alone (Bonett and Price, 2012), or agreement would look certain.
    of_images = variance(shifts[0].mean(0) - shifts[1].mean(0)) + 2 / float(sample.images) ** 2
    t_images = float(t_quantile(sample.groups - 1, error))
    square = t_images**2 * of_images

    of_recipes = min(len(ours), len(theirs)) > 1
    seeds = np.array([len(ours), len(theirs)])
    if of_recipes and (of_seeds := np.array([side.var(ddof=1) for side in values]) / seeds).any():
        # Seeds also differ by their luck with single images, which both variances hold.
        luck = sum(variance(seed - side.mean(0)) / len(side) / (len(side) - 1) for side in shifts for seed in side)
        freedom = of_seeds.sum() ** 2 / (of_seeds**2 / (seeds - 1)).sum()  # Welch
        both = t_images**2 * max(0, of_images - luck) + float(t_quantile(freedom, error) ** 2 * of_seeds.sum())
        square = max(square, both)
    value, half = float(values[0].mean() - values[1].mean()), square**0.5
    return Difference(value, max(-1, value - half), min(1, value + half), of_recipes)
