"""A plan's runs as the report sees them: finished ones grouped by experiment, and the causes of failures."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sabal.errors import some
from sabal.files import read_json
from sabal.records.folders import RunFolder
from sabal.config.measures import merit


@dataclass(frozen=True, eq=False)
class Run:
    name: str
    dataset: str
    experiment: str
    recipe: str
    seed: int
    fold: int | None
    trial: int
    values: dict[str, Any]  # of the grid's settings
    select_by: str
    is_trial: bool
    is_final: bool  # its experiment's name stands for it; the winning trial of a grid without folds is both
    folder: RunFolder
    record: dict[str, Any]
    evaluation: dict[str, Any]

    def score(self, split: str, name: str = "accuracy") -> float | None:
        scores = self.evaluation[split]
        return float(scores[name]) if scores else None

    def probabilities(self, split: str) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
        """The rows of `val` or `test`, and the model's answers for them."""
        with np.load(self.folder.probabilities) as arrays:
            return arrays[f"{split}_rows"], arrays[split]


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

    def mean(self, split: str, name: str = "accuracy") -> float | None:
        return fmean(values) if (values := self.scores(split, name)) else None

    def spread(self, split: str, name: str = "accuracy") -> float | None:
        return stdev(values) if len(values := self.scores(split, name)) > 1 else None

    def interval(self, name: str = "accuracy") -> list[float]:
        """The test set's sampling error. Seeds share one test set, so more of them do not narrow it."""
        ends = zip(*(run.evaluation["test"]["intervals"][name] for run in self.runs), strict=True)
        return [fmean(end) for end in ends]

    def merit(self, measure: str) -> tuple[float, float]:
        return merit([run.evaluation["val"] for run in self.runs], measure)

    @property
    def folds(self) -> int | None:
        fold = self.first.record["identity"]["fold"]
        return int(fold["of"]) if fold else None

    @property
    def seconds(self) -> float:
        return fmean(run.record["train_seconds"] for run in self.runs)

    @property
    def allocations(self) -> list[dict[str, Any]]:
        return [place for run in self.runs for place in run.record["allocations"]]

    @property
    def machines(self) -> list[str]:
        return sorted({f"{place['hardware']} in {place['precision']}" for place in self.allocations})

    @property
    def shared_a_card(self) -> bool:
        return any(place["runs_at_once"] > 1 for place in self.allocations)


@dataclass(frozen=True, eq=False)
class Experiment(Runs):
    """The runs that an experiment's name stands for, and the trials that led to them."""

    trials: list[Runs]  # those whose every run finished, best first
    unfinished: int  # seeds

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
        return self if self.first.evaluation["val"] else next(chosen, None)

    @property
    def varied(self) -> list[str]:
        """The grid's settings that have more than one value."""
        return [name for name in self.first.values if len({repr(each.first.values[name]) for each in self.trials}) > 1]


@dataclass(frozen=True)
class Results:
    plan: dict[str, Any]
    runs: list[Run]
    experiments: list[Experiment]
    failures: list[str]

    @property
    def gpu_seconds(self) -> float:
        """Of training and evaluation. A run that two experiments share counts once."""
        runs = {run.folder: run for run in self.runs}.values()
        places = [place for run in runs for place in (*run.record["allocations"], run.evaluation["allocation"])]
        return float(sum(_card_seconds(place) for place in places if place["device"] == "cuda"))

    @classmethod
    def gather(cls, plan: dict[str, Any]) -> "Results":
        runs, failed = [], defaultdict(list)
        for entry in plan["runs"]:
            folder = RunFolder(Path(entry["folder"]))
            if evaluation := folder.read_evaluation(plan["evaluation"]):
                runs.append(Run(**entry | {"folder": folder}, record=read_json(folder.record), evaluation=evaluation))
            else:
                failed[folder.failure() or "it did not finish; run again"].append(entry["name"])
        failures = [*plan["failures"], *(f"{some(names, 10)}: {cause}" for cause, names in failed.items())]
        return cls(plan, runs, _experiments(plan, runs), failures)


def _experiments(plan: dict[str, Any], runs: list[Run]) -> list[Experiment]:
    planned = Counter((run["dataset"], run["experiment"], run["trial"]) for run in plan["runs"] if run["is_trial"])
    final: dict[tuple[str, str], list[Run]] = defaultdict(list)
    tried: dict[tuple[str, str], dict[int, list[Run]]] = defaultdict(lambda: defaultdict(list))
    for run in runs:
        if run.is_final:
            final[run.dataset, run.experiment].append(run)
        if run.is_trial:
            tried[run.dataset, run.experiment][run.trial].append(run)
    experiments = []
    for pair, own in final.items():
        whole = [Runs(trial) for number, trial in tried[pair].items() if len(trial) == planned[*pair, number]]
        whole.sort(key=lambda each: each.merit(own[0].select_by), reverse=True)
        experiments.append(Experiment(own, whole, plan["seeds"] - len(own)))
    return experiments


def _card_seconds(place: dict[str, Any]) -> float:
    return float(place["seconds"] * place.get("ranks", 1) / place.get("runs_at_once", 1))
