"""The runs that a study asks for, each named by a hash of what decides it."""

import re
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from statistics import median_low
from typing import Any

from sabal.files import file_sha256, key_of, read_json
from sabal.config.architectures import is_from_library
from sabal.planning.code import Code
from sabal.records.folders import RESULTS, DataFolder, RunFolder
from sabal.config.measures import describe
from sabal.config.own_code import OwnCode
from sabal.config.recipes import DatasetFacts
from sabal.config.settings import PRETRAINED, Settings
from sabal.config.study import Study, Trial

_LONGEST_NAME = 60


@dataclass(frozen=True)
class PlannedWeights:
    """What the download stage settles for a network: that its name exists, and a copy of any starting weights."""

    model: str
    source: str | None  # PRETRAINED, a file's path, or nothing
    sha256: str | None
    file: Path


@dataclass(frozen=True)
class PlannedRun:
    dataset: str
    trial: Trial
    is_trial: bool  # whether it competes with others for its experiment's name
    seed: int
    fold: int | None  # counted from 1
    data: DataFolder
    facts: DatasetFacts
    settings: Settings
    identity: dict[str, Any]
    evaluation_key: str
    own_code: dict[str, OwnCode]
    weights: PlannedWeights | None

    @property
    def experiment(self) -> str:
        return self.trial.experiment

    @property
    def name(self) -> str:
        """Also serves as a path."""
        values = re.sub(r"[^\w.=,+-]", "", describe(self.trial.values))[:_LONGEST_NAME]
        trial = self.is_trial and values and f"{self.trial.number}-{values}"
        parts = (self.dataset, self.experiment, trial, self.fold and f"fold-{self.fold}", f"seed-{self.seed}")
        return "/".join(part for part in parts if isinstance(part, str) and part)

    @cached_property
    def folder(self) -> RunFolder:
        return RunFolder(RESULTS / "runs" / key_of(self.identity))

    def evaluation(self) -> dict[str, Any] | None:
        return self.folder.read_evaluation(self.evaluation_key)


class Planner:
    def __init__(self, study: Study, code: Code, packed: dict[str, DataFolder]) -> None:
        self._study, self._packed = study, packed
        self._about = {name: read_json(data.description) for name, data in packed.items()}
        self._training, self._pins = code.used_by("sabal.stages.train_one_rank"), code.pins()
        self._evaluation = code.key_of("sabal.stages.evaluate")
        self._sha256_of = cache(file_sha256)

    def runs(self) -> list[PlannedRun]:
        """All but those that follow folds, whose settings are not yet known."""
        return [
            run
            for dataset, experiment in self._study.pairs()
            if dataset in self._packed
            for trial in self._study.trials[experiment]
            for run in self._runs(dataset, trial, trial.entry.is_search, self._study.config.seeds)
        ]

    def refit(self, trial_runs: list[PlannedRun]) -> list[PlannedRun]:
        """After folds, a trial's settings on all but the test images.

        With none to stop on, a run stops where its seed's folds did best, and so is known only once they are trained.
        """
        runs = []
        for seed in self._study.config.seeds if trial_runs[0].fold else ():
            folds = [run for run in trial_runs if run.seed == seed]
            forced: dict[str, Any] = {"holdout": False, "patience": None, "folds": None, "grid": {}}
            if folds[0].settings.patience:
                if not all(run.folder.record.exists() for run in folds):
                    continue
                records = [read_json(run.folder.record) for run in folds]
                forced["epochs"] = median_low(each["epochs"][each["best_epoch"] - 1]["epoch"] for each in records)
            trial = replace(folds[0].trial, entry=folds[0].trial.entry.model_copy(update=forced))
            runs += self._runs(folds[0].dataset, trial, False, [seed])
        return runs

    def _runs(self, dataset: str, trial: Trial, is_trial: bool, seeds: list[int]) -> list[PlannedRun]:
        about, study = self._about[dataset], self._study
        train, val, test = map(sum, about["counts"].values())
        shape, flips = tuple(about["shape"]), study.safe_flips(dataset)
        facts = DatasetFacts(dataset, about["classes"], shape, train, val, test, flips)
        settings, own = study.settings(trial, facts), study.own_code(trial)
        weights = self._weights(settings)

        # In a key, a file stands for its content and not for its place.
        resolved = settings.model_dump() | {role: each.reference for role, each in own.items()}
        if weights and weights.sha256:
            resolved["weights"] = f"sha256:{weights.sha256}"
        sources = {f"{name} ({role})": key for role in own for name, key in own[role].hashes().items()}
        shared = {"settings": resolved, "data": about["content"], "code": self._training | sources, "pins": self._pins}
        evaluation, data, count = self._evaluation, self._packed[dataset], trial.entry.folds
        runs = []
        for fold in range(1, count + 1) if count else [None]:
            held_out = fold and {"number": fold, "of": count}
            for seed in seeds:
                identity = shared | {"seed": seed, "fold": held_out}
                place = (dataset, trial, is_trial, seed, fold)
                runs.append(
                    PlannedRun(*place, data, facts.in_folds(count), settings, identity, evaluation, own, weights)
                )
        return runs

    def _weights(self, settings: Settings) -> PlannedWeights | None:
        source, sha256 = settings.weights, None
        if source is None and not is_from_library(settings.model):
            return None
        if source and source != PRETRAINED:
            source = self._study.locate(source)
            sha256 = self._sha256_of(Path(source))
        key = key_of([settings.model, sha256 or source, self._pins])
        return PlannedWeights(settings.model, source, sha256, self._study.cache / "weights" / f"{key}.safetensors")
