"""The scores of several labels for each image. A label that is unknown for an image counts neither way."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from sabal.records.evaluations import LabelIntervals, LabelScores
from sabal.statistics.cuts import Cuts
from sabal.statistics.jackknife import Blocks, Estimate, Floats, Integers, mean_over_classes, ratio
from sabal.statistics.scores import for_json

UNKNOWN = -1
_NAMES = tuple(LabelIntervals.__annotations__)
Marks = NDArray[np.int8]  # images × labels: 1, 0 or UNKNOWN
Probabilities = NDArray[np.float32]


class MarkedImages:
    def __init__(self, marks: Marks, predicted: Marks, probabilities: Probabilities, groups: Integers) -> None:
        self._marks, self._predicted, self._probabilities = marks, predicted, probabilities
        self._groups, self._blocks = groups, Blocks(groups, marks.shape[1])
        self._support = self._blocks.sums(marks == 1)

    def estimate(self, name: str) -> Estimate:
        """`mean_ap`, `macro_f1` or `exact_match`; or, by label, `average_precision`, `precision`, `recall` or `f1`."""
        found = self._estimate(name)
        # An F1 has the variance of a share of this many images, since false alarms bear on it too.
        return replace(found, images=found.images / (1 - found.value / 2)) if "f1" in name else found

    def _estimate(self, name: str) -> Estimate:
        if name == "exact_match":
            return self._blocks.mean(are_wrong(self._marks, self._predicted).sum(1) == 0)
        if name in ("mean_ap", "macro_f1"):
            return mean_over_classes(self._estimate("f1" if "f1" in name else "average_precision"), self._support)
        if name == "average_precision":
            return self._average_precision
        right = self._blocks.sums((self._marks == 1) & (self._predicted == 1))
        given = self._blocks.sums((self._marks != UNKNOWN) & (self._predicted == 1))
        return ratio(right, {"precision": given, "recall": self._support, "f1": (given + self._support) / 2}[name])

    def scores(self, mean_ap_of_one_view: float) -> LabelScores:
        estimates = {name: self.estimate(name) for name in _NAMES}
        beliefs = belief_in(self._marks, self._probabilities)[self._marks != UNKNOWN]
        return LabelScores(
            images=len(self._marks),
            groups=len(np.unique(self._groups)),
            class_sizes=self._support.sum(0).astype(int).tolist(),
            loss=float(-np.log(beliefs.clip(np.finfo(np.float32).eps), dtype=np.float64).mean()),
            **{name: for_json(estimate.value) for name, estimate in estimates.items()},
            intervals=LabelIntervals(**{name: for_json(estimate.interval()) for name, estimate in estimates.items()}),
            mean_ap_of_one_view=mean_ap_of_one_view,
        )

    @cached_property
    def _average_precision(self) -> Estimate:
        weight = ratio(self._support, self._support)
        values, shifts = np.full(len(weight.value), np.nan), np.zeros_like(self._support)
        for label in np.flatnonzero(weight.images).tolist():
            known, influence = self._marks[:, label] != UNKNOWN, np.zeros(len(self._marks))
            values[label], influence[known] = _with_influence(
                self._marks[known, label] == 1, self._probabilities[known, label]
            )
            shifts[:, label] = -self._blocks.sums(influence) / (1 - weight.shares[:, label]).clip(0.5)
        return Estimate(values, shifts, weight.shares, weight.images, weight.leverage)


def are_wrong(marks: Marks, predicted: Marks) -> NDArray[np.bool_]:
    return np.asarray((marks != UNKNOWN) & (marks != predicted))


def belief_in(marks: Marks, probabilities: Probabilities) -> Probabilities:
    """The probability of each mark; 1 for one that is unknown."""
    return np.where(marks == UNKNOWN, np.float32(1), np.where(marks == 1, probabilities, 1 - probabilities))


def _with_influence(is_present: NDArray[np.bool_], probabilities: Probabilities) -> tuple[float, Floats]:
    """The average precision, and its derivative by each image's weight, which is a jackknife in one sort."""
    cuts = Cuts(is_present, probabilities)
    value, gains = cuts.average_precision, cuts.newly_found / cuts.given

    def from_here_down(terms: Floats) -> Floats:
        return np.cumsum(terms[::-1])[::-1][cuts.of_image]

    on_others = is_present * from_here_down(gains) - from_here_down(gains * cuts.precision)
    return value, (is_present * (cuts.precision[cuts.of_image] - value) + on_others) / is_present.sum()
