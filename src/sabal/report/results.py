"""A plan's runs as the report sees them: finished ones grouped by experiment, and the causes of failures."""

from collections import defaultdict
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sabal.config.recipes import AUTO
from sabal.data.packed import TEST, Dataset
from sabal.errors import some
from sabal.problems.problem import Outputs, Problem
from sabal.records.evaluations import AnyScores, Evaluation, merit
from sabal.records.folders import RunFolder, evaluation_basis
from sabal.records.reports import ListedExperiment, ListedRun, ReportPlan
from sabal.records.runs import Allocation, RunRecord
from sabal.records.seals import intact, sound
from sabal.records.storage import read_record
from sabal.records.work import Failure


@dataclass(frozen=True, eq=False)
class Run:
    name: str
    dataset: str
    experiment: str
    recipe: str
    select_by: str
    seed: int
    fold: int | None
    trial: int
    values: dict[str, Any]  # of the grid's settings
    is_trial: bool
    is_final: bool  # its experiment's name stands for it; the winning trial of a grid without folds is both
    folder: RunFolder
    record: RunRecord
    evaluation: Evaluation

    @classmethod
    def read(cls, of: ListedExperiment, run: ListedRun) -> "Run":
        folder = RunFolder(run.folder)
        about = (run.seed, run.fold, run.trial, run.values, run.is_trial, run.is_final)
        records = read_record(RunRecord, folder.record), read_record(Evaluation, folder.evaluation)
        return cls(run.name, of.dataset, of.name, of.recipe, of.select_by, *about, folder, *records)

    @property
    def test(self) -> AnyScores:
        assert self.evaluation.test, "only folds have no test scores, and they are never final"
        return self.evaluation.test

    def score(self, split: str, name: str) -> float | None:
        scores = self.evaluation.on(split)
        return scores.named(name) if scores and hasattr(scores, name) else None

    def probabilities(self, split: str) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
        """The rows of `val` or `test`, and the model's answers for them."""
        with np.load(self.folder.probabilities) as arrays:
            return arrays[f"{split}_rows"], arrays[split]

    def rows(self, split: str) -> NDArray[np.int64]:
        with np.load(self.folder.probabilities) as arrays:
            return np.asarray(arrays[f"{split}_rows"])

    def on_test(self, data: Dataset) -> tuple[Problem, Outputs]:
        """Its outputs, and what turns them into its answers."""
        return data.problem_with(self.evaluation.finish), self.probabilities("test")[1]

    def training_curve(self, measure: str) -> NDArray[np.float64]:
        """Epochs, and the `loss` or `accuracy` at each."""
        epochs, trace = self.record.epochs, np.array(self.record.trace)
        if trace[-1, 0] == epochs[-1].epoch:  # a run so short that its epochs alone would make no curve
            return trace[:, [0, 1 if measure == "loss" else 2]].T
        return np.array([(at.epoch, getattr(at, f"train_{measure}")) for at in epochs]).T


@dataclass(frozen=True, eq=False)
class Runs:
    """With the same settings, and different seeds or folds."""

    runs: list[Run]

    @property
    def first(self) -> Run:
        """The run shown in detail. It is the first seed's, not the best."""
        return self.runs[0]

    def scores(self, split: str, name: str) -> list[float]:
        return [value for run in self.runs if (value := run.score(split, name)) is not None]

    def mean(self, split: str, name: str) -> float | None:
        return fmean(values) if (values := self.scores(split, name)) else None

    def spread(self, split: str, name: str) -> float | None:
        return stdev(values) if len(values := self.scores(split, name)) > 1 else None

    def interval(self, name: str) -> tuple[float, float] | None:
        """The test set's sampling error. Seeds share one test set, so more of them do not narrow it."""
        return mean_interval([run.test for run in self.runs], name)

    def score_on(self, data: Dataset, chosen: NDArray[np.bool_]) -> float | None:
        """The task's `by_image`, of some of the test images."""
        if not chosen.any():
            return None
        labels, tested = data.labels[data.rows(TEST)][chosen], (run.on_test(data) for run in self.runs)
        return fmean(problem.value(problem.task.by_image, labels, outputs[chosen]) for problem, outputs in tested)

    def merit(self, measure: str) -> tuple[float, float]:
        return merit([run.evaluation for run in self.runs], measure)

    @property
    def folds(self) -> int | None:
        fold = self.first.record.identity.fold
        return fold.of if fold and not fold.keeps_validation else None

    @property
    def seconds(self) -> float:
        return fmean(run.record.train_seconds for run in self.runs)

    @property
    def allocations(self) -> list[Allocation]:
        return [place for run in self.runs for place in run.record.allocations]

    @property
    def machines(self) -> list[str]:
        return sorted({f"{place.hardware} in {place.precision}" for place in self.allocations})

    @property
    def shared_a_card(self) -> bool:
        return any(place.runs_at_once > 1 for place in self.allocations)


@dataclass(frozen=True, eq=False)
class Experiment(Runs):
    """The runs that an experiment's name stands for, and the trials that led to them."""

    trials: list[Runs]  # those whose every run finished, best first
    unfinished: int  # seeds
    notes: list[str]

    @property
    def is_auto(self) -> bool:
        return self.first.recipe == AUTO

    def share_of(self, trial: Runs) -> float:
        """Of one of `auto`'s networks in the first seed's model."""
        [name] = trial.first.values.values()
        return sum(member.share for member in self.first.record.members if member.name == name)

    @property
    def name(self) -> str:
        return self.first.experiment

    @property
    def dataset(self) -> str:
        return self.first.dataset

    @property
    def path(self) -> str:
        """Below results/models."""
        return f"{self.dataset}/{self.name}"

    @property
    def validation(self) -> Runs | None:
        """The runs whose validation scores stand for it."""
        chosen = (trial for trial in self.trials if trial.first.trial == self.first.trial)
        return self if self.first.evaluation.val else next(chosen, None)

    @property
    def varied(self) -> list[str]:
        """The grid's settings that have more than one value."""
        return [name for name in self.first.values if len({repr(each.first.values[name]) for each in self.trials}) > 1]


@dataclass(frozen=True)
class Results:
    plan: ReportPlan
    runs: list[Run]
    experiments: list[Experiment]
    failures: list[str]

    @property
    def gpu_seconds(self) -> float:
        """Of training and evaluation. A run that two experiments share counts once."""
        runs = {run.folder: run for run in self.runs}.values()
        training = [place for run in runs if not run.record.members for place in run.record.allocations]
        return sum(place.card_seconds for place in (*training, *(run.evaluation.allocation for run in runs)))

    @classmethod
    def gather(cls, plan: ReportPlan) -> "Results":
        runs, experiments, failed = [], [], defaultdict(list)
        for listed in plan.experiments:
            own = []
            for run in listed.runs:
                if cause := _failure(run, plan.evaluation_code):
                    failed[cause].append(run.name)
                else:
                    own.append(Run.read(listed, run))
            runs += own
            if final := [run for run in own if run.is_final]:
                experiments.append(
                    Experiment(final, _trials(own, listed.ranked_trials), plan.seeds - len(final), listed.notes)
                )
        failures = [*plan.failures, *(f"{some(names, 10)}: {cause}" for cause, names in failed.items())]
        return cls(plan, runs, experiments, failures)


def mean_interval(seeds: list[AnyScores], name: str) -> tuple[float, float] | None:
    intervals = [ends for scores in seeds if (ends := scores.interval(name))]
    return (fmean(low for low, _ in intervals), fmean(high for _, high in intervals)) if intervals else None


def _failure(run: ListedRun, evaluation_code: str) -> str | None:
    folder = RunFolder(run.folder)
    model = intact(folder.finish_seal)
    if model and sound(folder.evaluation_seal, evaluation_basis(evaluation_code, model.sha256)):
        return None
    of_training = [folder.finish_error, folder.error, *(each.error for each in folder.with_same_weights())]
    errors = [folder.evaluation_error] if model else of_training
    failure = next(filter(None, map(Failure.read, errors)), None)
    return failure.cause if failure else "it did not finish; run again"


def _trials(runs: list[Run], ranked: list[int]) -> list[Runs]:
    by_number = defaultdict(list)
    for run in runs:
        if run.is_trial:
            by_number[run.trial].append(run)
    return [Runs(by_number[number]) for number in ranked if number in by_number]
