"""Scores for each site, camera or other value of a column, and whether the column gives the label away."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sabal.statistics.jackknife import Integers, Jackknife

_FALSE_ALARMS = 0.05  # for all of a column's values together


@dataclass(frozen=True)
class Subgroup:
    value: int
    images: int
    accuracy: float
    interval: list[float]
    differs: bool  # from all the others together, by more than chance


def subgroups(values: Integers, labels: Integers, predicted: Integers, groups: Integers) -> list[Subgroup]:
    """The worst first. Fisher's test is given as many images as the groups are worth, so a patient counts once."""
    from scipy.stats import fisher_exact

    present, right = np.unique(values), predicted == labels
    classes = int(max(labels.max(), predicted.max())) + 1

    def worth(chosen: NDArray[np.bool_]) -> list[int]:
        sizes = np.unique(groups[chosen], return_counts=True)[1]
        count = sizes.sum() ** 2 / np.square(sizes).sum()  # Kish's effective number
        return [round(count * right[chosen].mean()), round(count * (1 - right[chosen].mean()))]

    found = []
    for value in present.tolist():
        own = values == value
        estimate = Jackknife(labels[own], groups[own], classes).estimate("accuracy", predicted[own])
        comparisons = len(present) if len(present) > 2 else 1
        differs = len(present) > 1 and fisher_exact([worth(own), worth(~own)]).pvalue < _FALSE_ALARMS / comparisons
        found.append(
            Subgroup(value, int(own.sum()), float(estimate.value), estimate.interval().tolist(), bool(differs))
        )
    return sorted(found, key=lambda each: each.accuracy)


def guessed_from(values: Integers, labels: Integers, new_values: Integers) -> Integers:
    """For each new value, the class that has the largest share of its own images there."""
    counts = np.zeros((max(values.max(), new_values.max()) + 1, labels.max() + 1))
    np.add.at(counts, (values, labels), 1)
    return np.asarray((counts / counts.sum(0).clip(1)).argmax(1)[new_values])
