"""The runs that a study asks for, each named by a hash of what decides it."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import median_low

from sabal.config.auto import is_uneven
from sabal.config.measures import describe
from sabal.config.own_code import OwnCode
from sabal.config.recipes import DatasetFacts
from sabal.config.settings import Settings
from sabal.config.study import Trial
from sabal.config.tasks import TASKS
from sabal.files import file_sha256, key_of, read_source
from sabal.planning.datasets import PackedDataset
from sabal.planning.inputs import Inputs
from sabal.planning.meaning import meaning_of
from sabal.planning.networks import PlannedNetwork, plan_network
from sabal.records.finish import Aim, Finishing
from sabal.records.folders import CODE, RUNS, RunFolder, evaluation_basis, finish_basis
from sabal.records.runs import Fold, Identity, RunRecord
from sabal.records.storage import read_record
from sabal.records.work import Evaluate, FinishRun, Source, Train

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
    finishing: Finishing
    folder: RunFolder
    trained_in: RunFolder  # its own folder, or another with the same identity that is finished or scored otherwise
    model_sha256: str | None  # None until it is trained
    finished_sha256: str | None
    is_evaluated: bool
    members: list["PlannedRun"] = field(default_factory=list)  # of a blend, which is not itself trained
    folds: list["PlannedRun"] = field(default_factory=list)  # that it follows

    @property
    def finish_key(self) -> str:
        return f"finish-{self.folder.path.name}"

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
        return self.trial.entry.is_search or self.trial.is_candidate

    @property
    def name(self) -> str:
        """Also serves as a path."""
        parts = [self.of.data.facts.name, self.trial.experiment]
        words = describe(self.trial.values)
        if self.trial.is_candidate:
            words = words.partition("=")[2].replace(" ", "-")
        if self.is_trial and (values := re.sub(r"[^\w.=,+-]", "", words)[:_LONGEST_NAME]):
            parts.append(f"{self.trial.number}-{values}")
        if self.identity.fold and not self.identity.fold.keeps_validation:
            parts.append(f"fold-{self.identity.fold.number}")
        return "/".join([*parts, f"seed-{self.identity.seed}"])


class RunPlanner:
    """Finds out, for the runs of a trial, what is stored of them."""

    def __init__(self, inputs: Inputs) -> None:
        self._inputs = inputs
        self.evaluation_code = inputs.code.key_of("stages/evaluate.py")
        self._finish_code = inputs.code.key_of("stages/finish.py")
        self._folders: dict[str, list[RunFolder]] = defaultdict(list)  # by identity
        self._to_train: dict[str, RunFolder] = {}
        for path in sorted(RUNS.glob("*-*")):
            self._folders[path.name.partition("-")[0]].append(RunFolder(path))

    def trial(self, trial: Trial, data: PackedDataset) -> PlannedTrial:
        own = self._inputs.study.own_code(trial)
        settings = self._inputs.study.settings(trial, data.facts)
        settings = settings.model_copy(update={role: code.reference for role, code in own.items()})
        return PlannedTrial(trial, data, settings, own, plan_network(self._inputs, settings, own, data.facts))

    def runs(self, of: PlannedTrial, seeds: list[int], after: Sequence[PlannedRun] = ()) -> list[PlannedRun]:
        """None while its network is not known."""
        if (network := of.network.record) is None:
            return []
        settings, folds, code = of.settings, _folds_of(of.trial), self._inputs.code
        if of.network.work and of.network.work.weights_sha256:
            settings = settings.model_copy(update={"weights": f"sha256:{network.weights_sha256}"})
        sources = {f"{name} ({role})": text for role, own in of.own_code.items() for name, text in own.files.items()}
        sources |= {f"{module} (imported)": read_source(file) for module, file in network.imported.items()}
        meanings = code.of_weights(settings, any(folds)) | {name: meaning_of(text) for name, text in sources.items()}
        data, pins = of.data.record.training_key, code.pins(settings)
        return [
            self._stored(
                of, Identity(settings, seed, fold, data, meanings, pins, network.library, network.weights_sha256), after
            )
            for fold in folds
            for seed in seeds
        ]

    def blends(self, tried: list[list[PlannedRun]]) -> list[PlannedRun]:
        """For each seed, the model that is chosen from the candidates' runs."""
        blends = []
        for members in map(list, zip(*sorted(tried, key=lambda runs: runs[0].trial.number), strict=True)):
            first = members[0]
            written = self._inputs.study.as_written(first.trial.experiment)
            uneven = "balanced_accuracy" if is_uneven(first.facts.class_sizes) else None
            given = written.entry.select_by if written.entry.select_by in TASKS[first.facts.task].measures else None
            finishing = replace(self._finishing(written), select_by=given or uneven)
            key, hashes = key_of([run.key for run in members]), [run.model_sha256 or "" for run in members]
            folder = _folder(key, first.of, finishing)
            state = (folder, folder, key_of(hashes), *self._after_training(folder, hashes))
            blends.append(PlannedRun(replace(first.of, trial=written), first.identity, key, finishing, *state, members))
        return blends

    def refits(self, folds: list[PlannedRun]) -> list[PlannedRun]:
        """After a trial's folds, its settings on all but the test images.

        With none to stop on, a run stops where its seed's folds did best, and so is known only once they are trained.
        """
        runs = []
        for seed in self._inputs.study.config.seeds if folds[0].trial.entry.folds else ():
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
            runs += self.runs(self.trial(replace(own[0].trial, entry=entry), own[0].of.data), [seed], own)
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

    def finish(self, run: PlannedRun) -> FinishRun:
        sources = [
            Source("".join(map(str, each.trial.values.values())), each.trained_in.path, each.folder.path)
            for each in run.members or [run]
        ]
        return FinishRun(
            name=run.name,
            key=run.finish_key,
            output=run.folder.finish_seal,
            error=run.folder.finish_error,
            needs=[run.key],
            run=run.folder.path,
            sources=sources,
            folds=[each.trained_in.path for each in run.folds],
            data=run.of.data.folder.path,
            finishing=run.finishing,
            code=self._finish_code,
        )

    def evaluate(self, run: PlannedRun) -> Evaluate:
        return Evaluate(
            name=run.name,
            key=run.folder.path.name,
            output=run.folder.evaluation_seal,
            error=run.folder.evaluation_error,
            needs=[run.key, run.finish_key],
            run=run.folder.path,
            on_test=run.finishing.is_final,
            data=run.of.data.folder.path,
            code=self.evaluation_code,
            is_trial=run.is_trial,
        )

    def _finishing(self, trial: Trial) -> Finishing:
        if trial.entry.folds or trial.is_candidate:
            return Finishing(is_final=False)
        if not (given := self._inputs.study.config.experiments[trial.experiment].threshold):
            return Finishing()
        measure = "recall" if given.recall else "precision"
        return Finishing(aim=Aim(given.label, measure, getattr(given, measure)))

    def _stored(self, of: PlannedTrial, identity: Identity, folds: Sequence[PlannedRun]) -> PlannedRun:
        key, finishing = key_of(identity), replace(self._finishing(of.trial), folds=[run.key for run in folds])
        folder = _folder(key, of, finishing)
        alike = [folder, *(other for other in self._folders[key] if other != folder)]
        for source in alike:
            if seal := self._inputs.inspector.sound(source.training_seal):
                after = self._after_training(folder, [seal.sha256, *(run.model_sha256 or "" for run in folds)])
                return PlannedRun(of, identity, key, finishing, folder, source, seal.sha256, *after, folds=list(folds))
        begun = self._to_train.setdefault(key, next((other for other in alike if other.saved_checkpoints()), folder))
        return PlannedRun(of, identity, key, finishing, folder, begun, None, None, False, folds=list(folds))

    def _after_training(self, folder: RunFolder, trained: list[str]) -> tuple[str | None, bool]:
        """The hash of the finished model, and whether it has been evaluated."""
        sound = self._inputs.inspector.sound
        if not (seal := sound(folder.finish_seal, finish_basis(self._finish_code, trained))):
            return None, False
        return seal.sha256, bool(sound(folder.evaluation_seal, evaluation_basis(self.evaluation_code, seal.sha256)))


def _folder(key: str, of: PlannedTrial, finishing: Finishing) -> RunFolder:
    return RunFolder(RUNS / f"{key}-{key_of([of.data.record.content_key, finishing])[:8]}")


def _folds_of(trial: Trial) -> list[Fold | None]:
    if trial.leaves_out:
        return [Fold(*trial.leaves_out, keeps_validation=True)]
    count = trial.entry.folds
    return [Fold(number, count) for number in range(1, count + 1)] if count else [None]
