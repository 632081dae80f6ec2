"""Scores for each site, camera or other value of a column, and whether the column gives the label away."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sabal.statistics.jackknife import Blocks, Estimate, Floats, Integers

_FALSE_ALARMS = 0.05  # for all of a column's values together
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Subgroup:
    value: int
    images: int
    score: float
    interval: list[float]
    differs: bool  # from all the others together, by more than chance


def subgroups(
    values: Integers, estimate: Callable[[Mask], Estimate], chance: Callable[[Mask], float]
) -> list[Subgroup]:
    """For some of the images, `estimate` gives their score, and `chance` how likely so great a gap from the rest is."""
    present, found = np.unique(values), []
    comparisons = len(present) if len(present) > 2 else 1
    for value in present.tolist():
        own = values == value
        differs, score = len(present) > 1 and chance(own) < _FALSE_ALARMS / comparisons, estimate(own)
        found.append(Subgroup(value, int(own.sum()), float(score.value), score.interval().tolist(), differs))
    return found


def chance_of_hits(right: Mask, groups: Integers, own: Mask) -> float:
    """Fisher's test is given as many images as the groups are worth, so a patient counts once."""
    from scipy.stats import fisher_exact

    def worth(chosen: Mask) -> list[int]:
        sizes = np.unique(groups[chosen], return_counts=True)[1]
        count = sizes.sum() ** 2 / np.square(sizes).sum()  # Kish's effective number
        return [round(count * right[chosen].mean()), round(count * (1 - right[chosen].mean()))]

    return float(fisher_exact([worth(own), worth(~own)]).pvalue)


def chance_of_errors(errors: Floats, groups: Integers, own: Mask) -> float:
    """Mann and Whitney's test, on each group's mean error."""
    from scipy.stats import mannwhitneyu

    def means(chosen: Mask) -> Floats:
        blocks = Blocks(groups[chosen])
        return blocks.sums(errors[chosen]) / blocks.sums(np.ones(chosen.sum()))

    return float(mannwhitneyu(means(own), means(~own)).pvalue)


def means_by_value(values: Integers, numbers: NDArray[Any], new_values: Integers) -> Floats:
    """For each new value, the mean row of `numbers` among the images that had it, or else among all."""
    sums = np.tile(numbers.mean(0) * 1e-6, (max(values.max(), new_values.max()) + 1, 1))
    np.add.at(sums, values, numbers)
    return np.asarray((sums / (np.bincount(values, minlength=len(sums))[:, None] + 1e-6))[new_values])
