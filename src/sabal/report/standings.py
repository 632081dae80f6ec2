"""For one dataset: which model to use, and how the others compare with it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sabal.config.measures import MEASURES
from sabal.config.tasks import Task
from sabal.data.packed import TEST, TRAIN, VAL, Dataset
from sabal.problems.problem import Outputs, Problem
from sabal.records.evaluations import merit
from sabal.records.reports import ListedDataset
from sabal.report.results import Experiment, Run
from sabal.statistics.comparison import Difference, compare
from sabal.statistics.jackknife import Estimate


@dataclass(frozen=True)
class Standings:
    name: str
    data: Dataset
    experiments: list[Experiment]  # in the config's order
    listed: ListedDataset
    baseline: str | None

    @property
    def task(self) -> Task:
        return self.data.problem.task

    @property
    def select_by(self) -> str:
        return self.listed.select_by

    @cached_property
    def test_sample(self) -> tuple[int, str]:
        """How many of what the test scores rest on."""
        rows = self.data.rows(TEST)
        return (
            (len(set(self.data.units[rows].tolist())), "test group")
            if self.data.record.has_groups
            else (len(rows), "test image")
        )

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
        return MEASURES[self.select_by].merit(self._merits[experiment][0])

    @cached_property
    def _merits(self) -> dict[Experiment, tuple[float, float]]:
        """All on the same images. Where only some experiments have folds, those are the validation split's."""
        validated = {each: each.validation for each in self.experiments if each.validation}
        is_mixed = len({bool(runs.folds) for runs in validated.values()}) > 1
        return {
            each: self._on_validation_split(each) if is_mixed and runs.folds else runs.merit(self.select_by)
            for each, runs in validated.items()
        }

    def _on_validation_split(self, experiment: Experiment) -> tuple[float, float]:
        """Each image is answered by the fold that held it out, with the finished model's calibration and thresholds."""
        evaluations = []
        for run in experiment.runs:
            with np.load(run.folder.out_of_fold) as stored:
                rows, outputs = stored["rows"], stored["outputs"]
            rows, outputs = rows[kept := self.data.splits[rows] == VAL], outputs[kept]
            problem = self.data.problem_with(run.evaluation.finish)
            scores = problem.score(self.data.labels[rows], outputs, self.data.units[rows], outputs)
            evaluations.append(replace(run.evaluation, val=scores))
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
        return self.task.select_by if self.select_by == "loss" else self.select_by

    def blended_by(self, run: Run) -> str:
        """The score by which the networks of one of `auto`'s models were chosen."""
        name = run.evaluation.finish.chosen_by or "loss"
        return name if name in self.task.scored else self.task.select_by

    @property
    def quoted(self) -> list[str]:
        """The test scores that stand for a model: that by which it was chosen, and the usual one."""
        return list(dict.fromkeys([self.measure, self.task.headline, self.task.fair]))[:2]

    @cached_property
    def differences(self) -> dict[Experiment, Difference]:
        others = [each for each in self.experiments if each is not self.reference]
        reference = self._estimates(self.reference, self.measure) if others else []
        return {each: compare(self._estimates(each, self.measure), reference, len(others)) for each in others}

    @cached_property
    def guess(self) -> Outputs:
        """For one image, the best output to give without looking at it."""
        return self.data.problem.plain_guess(self.data.labels[self.data.rows(TRAIN, VAL)])

    @property
    def guess_in_words(self) -> str:
        problem = self.data.problem
        return problem.in_words(problem.answers(self.guess[None]).predicted)[0]

    @cached_property
    def guessing(self) -> dict[str, float]:
        """The test scores of always giving that."""
        return {name: float(self._guessed(name).value) for name in self.task.overall}

    def chance(self, measure: str) -> float:
        return self.data.problem.chance(measure, self.data.labels[self.data.rows(TEST)], self.guess)

    def beats_guessing(self, experiment: Experiment) -> bool:
        """An error is compared image by image, since a few large ones would widen its own interval."""
        name = self.task.select_by
        if MEASURES[name].is_error:
            return compare(self._estimates(experiment, name), [self._guessed(name)]).high < 0
        ends = experiment.interval(name)
        return ends is not None and ends[0] > self.chance(name)

    def _guessed(self, measure: str) -> Estimate:
        outputs = np.broadcast_to(self.guess, (len(self.data.rows(TEST)), len(self.guess)))
        return self.estimate(measure, self.data.problem, outputs)

    def estimate(self, measure: str, problem: Problem, outputs: Outputs) -> Estimate:
        """For the test images."""
        rows = self.data.rows(TEST)
        return problem.estimate(measure, self.data.labels[rows], outputs, self.data.units[rows])

    def _estimates(self, experiment: Experiment, measure: str) -> list[Estimate]:
        return [self.estimate(measure, *run.on_test(self.data)) for run in experiment.runs]
