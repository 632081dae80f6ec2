"""A plan's runs as the report sees them: finished ones grouped by experiment, and the causes of failures."""

import statistics
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sabal.files import read_json
from sabal.study.folders import RunFolder


@dataclass(frozen=True)
class Run:
    seed: int
    folder: Path
    record: dict[str, Any]
    evaluation: dict[str, Any]

    def score(self, split: str, name: str = "accuracy") -> float | None:
        scores = self.evaluation[split]
        return float(scores[name]) if scores else None


@dataclass(frozen=True)
class Experiment:
    dataset: str
    name: str
    recipe: str
    runs: list[Run]

    @property
    def first(self) -> Run:
        """The run shown in detail. It is the first seed's, not the best."""
        return self.runs[0]

    def mean(self, split: str, name: str = "accuracy") -> float | None:
        values = [value for run in self.runs if (value := run.score(split, name)) is not None]
        return statistics.fmean(values) if values else None

    @property
    def spread(self) -> float | None:
        """The standard deviation of the test accuracy over seeds."""
        values = [run.evaluation["test"]["accuracy"] for run in self.runs]
        return statistics.stdev(values) if len(values) > 1 else None

    @property
    def interval(self) -> list[float]:
        """The test set's sampling error. Seeds share one test set, so more of them do not narrow it."""
        ends = zip(*(run.evaluation["test"]["interval"] for run in self.runs), strict=True)
        return [statistics.fmean(end) for end in ends]

    @property
    def accuracy_of_one_view(self) -> float | None:
        """On the test set, if the model's answers are averaged over several."""
        values = [run.evaluation["test_accuracy_of_one_view"] for run in self.runs]
        return statistics.fmean(values) if self.first.evaluation["views"] > 1 else None

    @property
    def seconds(self) -> float:
        return statistics.fmean(run.record["train_seconds"] for run in self.runs)


@dataclass(frozen=True)
class Results:
    plan: dict[str, Any]
    experiments: list[Experiment]
    failures: list[str]

    @property
    def gpu_seconds(self) -> float:
        """Of training and evaluation. A run that two experiments share counts once."""
        runs = {run.folder: run for experiment in self.experiments for run in experiment.runs}.values()
        places = [place for run in runs for place in (*run.record["allocations"], run.evaluation["allocation"])]
        return float(sum(_card_seconds(place) for place in places if place["device"] == "cuda"))

    @classmethod
    def gather(cls, plan: dict[str, Any]) -> "Results":
        finished = defaultdict(list)
        failed = defaultdict(list)
        for entry in plan["runs"]:
            folder = RunFolder(Path(entry["folder"]))
            if evaluation := folder.read_evaluation(plan["evaluation"]):
                run = Run(entry["seed"], folder.path, read_json(folder.record), evaluation)
                finished[entry["dataset"], entry["experiment"], entry["recipe"]].append(run)
            else:
                error = folder.evaluation_error if folder.model.exists() else folder.error
                cause = error.read_text(encoding="utf-8") if error.exists() else "it did not finish; run again"
                failed[cause].append(entry["name"])
        failures = [*plan["failures"], *(f"{', '.join(names)}: {cause}" for cause, names in failed.items())]
        return cls(plan, [Experiment(*names, runs) for names, runs in finished.items()], failures)


def _card_seconds(place: dict[str, Any]) -> float:
    return float(place["seconds"] * place.get("ranks", 1) / place.get("runs_at_once", 1))
