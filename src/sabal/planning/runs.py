"""The runs that a study asks for, each named by a hash of what decides it."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median_low

from sabal.config.measures import describe
from sabal.config.own_code import OwnCode
from sabal.config.recipes import DatasetFacts
from sabal.config.settings import Settings
from sabal.config.study import Trial
from sabal.files import file_sha256, key_of, read_source
from sabal.planning.datasets import PackedDataset
from sabal.planning.inputs import Inputs
from sabal.planning.meaning import meaning_of
from sabal.planning.networks import PlannedNetwork, plan_network
from sabal.records.folders import CODE, RUNS, RunFolder, evaluation_basis
from sabal.records.runs import Fold, Identity, RunRecord
from sabal.records.storage import read_record
from sabal.records.work import Evaluate, Train

_LONGEST_NAME = 60


@dataclass(frozen=True)
class PlannedTrial:
    """One set of settings on one dataset."""

    trial: Trial
    data: PackedDataset
    settings: Settings  # with a user's code named without its folder
    own_code: dict[str, OwnCode]
    network: PlannedNetwork


@dataclass(frozen=True)
class PlannedRun:
    of: PlannedTrial
    identity: Identity
    key: str  # of the identity
    folder: RunFolder
    trained_in: RunFolder  # its own folder, or another with the same identity and other test images
    model_sha256: str | None  # None until it is trained
    is_evaluated: bool

    @property
    def trial(self) -> Trial:
        return self.of.trial

    @property
    def settings(self) -> Settings:
        return self.identity.settings

    @property
    def facts(self) -> DatasetFacts:
        return self.of.data.facts.in_folds(self.trial.entry.folds)

    @property
    def is_trial(self) -> bool:
        """Whether it competes with others for its experiment's name."""
        return self.trial.entry.is_search

    @property
    def name(self) -> str:
        """Also serves as a path."""
        parts = [self.of.data.facts.name, self.trial.experiment]
        if self.is_trial and (values := re.sub(r"[^\w.=,+-]", "", describe(self.trial.values))[:_LONGEST_NAME]):
            parts.append(f"{self.trial.number}-{values}")
        if self.identity.fold:
            parts.append(f"fold-{self.identity.fold.number}")
        return "/".join([*parts, f"seed-{self.identity.seed}"])


class RunPlanner:
    """Finds out, for the runs of a trial, what is stored of them."""

    def __init__(self, inputs: Inputs) -> None:
        self._inputs = inputs
        self.evaluation_code = inputs.code.key_of("stages/evaluate.py")
        self._folders: dict[str, list[RunFolder]] = defaultdict(list)  # by identity
        self._to_train: dict[str, RunFolder] = {}
        for path in sorted(RUNS.glob("*-*")):
            self._folders[path.name.partition("-")[0]].append(RunFolder(path))

    def trial(self, trial: Trial, data: PackedDataset) -> PlannedTrial:
        own = self._inputs.study.own_code(trial)
        settings = self._inputs.study.settings(trial, data.facts)
        settings = settings.model_copy(update={role: code.reference for role, code in own.items()})
        return PlannedTrial(trial, data, settings, own, plan_network(self._inputs, settings, own, data.facts))

    def runs(self, of: PlannedTrial, seeds: list[int]) -> list[PlannedRun]:
        """None while its network is not known."""
        if (network := of.network.record) is None:
            return []
        settings, folds, code = of.settings, of.trial.entry.folds, self._inputs.code
        if of.network.work and of.network.work.weights_sha256:
            settings = settings.model_copy(update={"weights": f"sha256:{network.weights_sha256}"})
        sources = {f"{name} ({role})": text for role, own in of.own_code.items() for name, text in own.files.items()}
        sources |= {f"{module} (imported)": read_source(file) for module, file in network.imported.items()}
        meanings = code.of_weights(settings, bool(folds)) | {name: meaning_of(text) for name, text in sources.items()}
        data, pins = of.data.record.training_key, code.pins(settings)
        return [
            self._stored(
                of, Identity(settings, seed, fold, data, meanings, pins, network.library, network.weights_sha256)
            )
            for fold in ([Fold(number, folds) for number in range(1, folds + 1)] if folds else [None])
            for seed in seeds
        ]

    def refits(self, folds: list[PlannedRun]) -> list[PlannedRun]:
        """After a trial's folds, its settings on all but the test images.

        With none to stop on, a run stops where its seed's folds did best, and so is known only once they are trained.
        """
        runs = []
        for seed in self._inputs.study.config.seeds if folds[0].identity.fold else ():
            own = [run for run in folds if run.identity.seed == seed]
            entry = own[0].trial.entry.model_copy(
                update={"holdout": False, "patience": None, "folds": None, "grid": {}}
            )
            if own[0].settings.patience:
                if not all(run.model_sha256 for run in own):
                    continue
                records = [read_record(RunRecord, run.trained_in.record) for run in own]
                best = median_low(each.epochs[(each.best_epoch or 0) - 1].epoch for each in records)
                entry = entry.model_copy(update={"epochs": best})
            runs += self.runs(self.trial(replace(own[0].trial, entry=entry), own[0].of.data), [seed])
        return runs

    def train(self, run: PlannedRun) -> Train:
        study, network = self._inputs.study, run.of.network
        imported: list[Path] = list(network.record.imported.values()) if network.record else []
        return Train(
            name=run.name,
            key=run.key,
            output=run.trained_in.training_seal,
            error=run.trained_in.error,
            reads=imported,
            run=run.trained_in.path,
            data=run.of.data.folder.path,
            identity=run.identity,
            code=self._inputs.code.key,
            own_code={role: CODE / code.key for role, code in run.of.own_code.items()},
            imported={file: file_sha256(file) for file in imported},
            weights=network.work.weights if network.work else None,
            cache=study.cache,
            checkpoint_seconds=study.config.checkpoint_seconds,
        )

    def evaluate(self, run: PlannedRun) -> Evaluate:
        return Evaluate(
            name=run.name,
            key=run.folder.path.name,
            output=run.folder.evaluation_seal,
            error=run.folder.evaluation_error,
            needs=[run.key],
            run=run.folder.path,
            trained_in=run.trained_in.path,
            data=run.of.data.folder.path,
            code=self.evaluation_code,
            is_trial=run.is_trial,
        )

    def _stored(self, of: PlannedTrial, identity: Identity) -> PlannedRun:
        key, sound = key_of(identity), self._inputs.inspector.sound
        folder = RunFolder(RUNS / f"{key}-{of.data.record.content_key[:8]}")
        alike = self._folders[key]
        if seal := sound(folder.training_seal):
            basis = evaluation_basis(self.evaluation_code, seal.sha256)
            return PlannedRun(
                of, identity, key, folder, folder, seal.sha256, bool(sound(folder.evaluation_seal, basis))
            )
        for other in alike:
            if other != folder and (seal := sound(other.training_seal)):
                return PlannedRun(of, identity, key, folder, other, seal.sha256, False)
        begun = next((other for other in alike if other.saved_checkpoints()), folder)
        return PlannedRun(of, identity, key, folder, self._to_train.setdefault(key, begun), None, False)
