"""For one dataset: which model to use, and how the others compare with it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sabal.data.packed import TEST, TRAIN, VAL, Dataset
from sabal.problems.problem import Targets
from sabal.records.evaluations import merit
from sabal.report.results import Experiment, Runs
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
        merits = {each: (not each.unfinished, self._merits[each]) for each in self.experiments if each.validation}
        unranked = [each for each in self.experiments if each not in merits]
        return sorted(merits, key=merits.__getitem__, reverse=True) + unranked

    def validation_score(self, experiment: Experiment) -> float | None:
        """By which it is ranked."""
        if experiment not in self._merits:
            return None
        return -self._merits[experiment][0] if self.select_by == "loss" else self._merits[experiment][0]

    @cached_property
    def _merits(self) -> dict[Experiment, tuple[float, float]]:
        """All on the same images. Where only some experiments have folds, those are the validation split's."""
        validated = {each: each.validation for each in self.experiments if each.validation}
        is_mixed = len({bool(runs.folds) for runs in validated.values()}) > 1
        return {
            each: self._on_validation_split(runs) if is_mixed and runs.folds else runs.merit(self.select_by)
            for each, runs in validated.items()
        }

    def _on_validation_split(self, folds: Runs) -> tuple[float, float]:
        """Each image is answered by the fold that held it out."""
        evaluations = []
        for seed in {run.seed for run in folds.runs}:
            answers = (run.probabilities("val") for run in folds.runs if run.seed == seed)
            rows, outputs = map(np.concatenate, zip(*answers, strict=True))
            rows, outputs = rows[kept := self.data.splits[rows] == VAL], outputs[kept]
            scores = self.data.problem.score(self.data.labels[rows], outputs, self.data.units[rows], outputs)
            evaluations.append(replace(folds.first.evaluation, val=scores))
        return merit(evaluations, self.select_by)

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
        return [self._estimate(self.measure, run.answers(self.data).predicted) for run in experiment.runs]
