"""The difference between two experiments on the same test images."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sabal.statistics.jackknife import Estimate, Floats, t_quantile

SEEDS, IMAGES = "seeds", "images"
WIDEST = 0.4  # of a telling interval, as a share of the score's scale


@dataclass(frozen=True)
class Difference:
    value: float
    low: float
    high: float
    of_recipes: bool  # the interval covers other seeds too; otherwise it is about these very models
    lacks: str | None = None  # SEEDS or IMAGES, where the interval is too wide to say anything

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

    of_images = variance(shifts[0].mean(0) - shifts[1].mean(0)) + sample.least_variance  # or agreement looks certain
    t_images = float(t_quantile(sample.groups - 1, error))
    square = without_seeds = t_images**2 * of_images

    of_recipes = min(len(ours), len(theirs)) > 1
    seeds = np.array([len(ours), len(theirs)])
    if of_recipes and (of_seeds := np.array([side.var(ddof=1) for side in values]) / seeds).any():
        # Seeds also differ by their luck with single images, which both variances hold.
        luck = sum(variance(seed - side.mean(0)) / len(side) / (len(side) - 1) for side in shifts for seed in side)
        freedom = of_seeds.sum() ** 2 / (of_seeds**2 / (seeds - 1)).sum()  # Welch
        both = t_images**2 * max(0, of_images - luck) + float(t_quantile(freedom, error) ** 2 * of_seeds.sum())
        square = max(square, both)
    value, half = float(values[0].mean() - values[1].mean()), square**0.5
    lacks, widest = None, WIDEST * max(each.size for each in (*ours, *theirs))
    if 2 * half > widest and half >= abs(value):
        lacks = IMAGES if 2 * without_seeds**0.5 > widest else SEEDS
    return Difference(value, max(-sample.reach, value - half), min(sample.reach, value + half), of_recipes, lacks)
