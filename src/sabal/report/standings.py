"""For one dataset: which model to use, and how the others compare with it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sabal.data.packed import TEST, TRAIN, VAL, Dataset
from sabal.problems.problem import Targets
from sabal.report.results import Experiment
from sabal.statistics.comparison import Difference, compare
from sabal.statistics.jackknife import Estimate
from sabal.statistics.scores import OVERALL


@dataclass(frozen=True)
class Standings:
    name: str
    data: Dataset
    experiments: list[Experiment]  # in the config's order
    select_by: str
    baseline: str | None

    @cached_property
    def ranked(self) -> list[Experiment]:
        """By validation score, and last if a seed failed, since the others are then the lucky ones.

        Those without that score follow in the config's order, whatever their test scores.
        """
        merits = {
            each: (not each.unfinished, each.validation.merit(self.select_by))
            for each in self.experiments
            if each.validation
        }
        unranked = [each for each in self.experiments if each not in merits]
        return sorted(merits, key=merits.__getitem__, reverse=True) + unranked

    @property
    def recommended(self) -> Experiment | None:
        return next((each for each in self.ranked if each.validation), None)

    @cached_property
    def reference(self) -> Experiment:
        return next((each for each in self.experiments if each.name == self.baseline), self.ranked[0])

    @property
    def measure(self) -> str:
        """What is compared on the test images."""
        return "balanced_accuracy" if self.select_by == "loss" else self.select_by

    @cached_property
    def differences(self) -> dict[Experiment, Difference]:
        others = [each for each in self.experiments if each is not self.reference]
        reference = self._estimates(self.reference) if others else []
        return {each: compare(self._estimates(each), reference, len(others)) for each in others}

    @cached_property
    def majority_class(self) -> int:
        return self.data.problem.plain_guess(self.data.labels[self.data.rows(TRAIN, VAL)])

    @cached_property
    def majority(self) -> dict[str, float]:
        """The test scores of always answering with the commonest training class."""
        answers = np.full(len(self.data.rows(TEST)), self.majority_class)
        return {name: float(self._estimate(name, answers).value) for name in OVERALL}

    @property
    def beats_guessing(self) -> bool:
        return self.ranked[0].interval(self.measure)[0] > self.majority[self.measure]

    def _estimate(self, measure: str, predicted: Targets) -> Estimate:
        rows = self.data.rows(TEST)
        return self.data.problem.estimate(measure, self.data.labels[rows], predicted, self.data.units[rows])

    def _estimates(self, experiment: Experiment) -> list[Estimate]:
        answers = (self.data.problem.answers(run.probabilities("test")[1]) for run in experiment.runs)
        return [self._estimate(self.measure, predicted) for predicted, _ in answers]
