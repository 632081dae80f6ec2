"""The objects of one run, and the state that a checkpoint must hold for it to go on exactly as before."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from sabal.data.packed import TRAIN, VAL, Dataset, Rows
from sabal.engine.engine import Engine
from sabal.engine.provenance import describe_allocation
from sabal.engine.randomness import random_state, restore_random_state, seed_all
from sabal.engine.ranks import Step
from sabal.engine.rehearsal import Batch, Forward, Trainee
from sabal.errors import InputChanged, some
from sabal.files import file_sha256, read_sources
from sabal.models.classifier import Classifier
from sabal.models.inference import Inference, scoring_engine
from sabal.models.model import Model
from sabal.problems.objectives.objective import Objective
from sabal.records.runs import Allocation
from sabal.records.storage import as_record
from sabal.records.work import Train
from sabal.signals import Requests
from sabal.training.augmentation import STAGES_OF_GROWTH, Augmentation, resized
from sabal.training.batches import Batches
from sabal.training.frozen import FrozenPass
from sabal.training.history import History
from sabal.training.learners import learner_for
from sabal.training.losses import make_criterion
from sabal.training.optimizer import Optimizer
from sabal.training.preparing import initial_classifier
from sabal.training.stopping import EarlyStopping
from sabal.training.store import Store


class Session:
    def __init__(self, work: Train, data: Dataset, engine: Engine, runs_at_once: int, requests: Requests) -> None:
        self._started = time.perf_counter()
        self._earlier_allocations: list[Allocation] = []
        self.settings = settings = work.identity.settings
        self.task = data.problem.task
        self.seed, self.engine, self.runs_at_once = work.identity.seed, engine, runs_at_once
        code = {role: read_sources(folder) for role, folder in work.own_code.items()}
        self.classifier = initial_classifier(work, data, code)
        self.objective, model = self.classifier.objective, Model([self.classifier]).placed(engine)
        untrained = Inference(model, scoring_engine(engine.hardware, model, engine.threads))
        self.untrained_examples = untrained.probabilities(data.images, data.examples()).tolist()

        train, val = data.rows(TRAIN) if settings.holdout else data.rows(TRAIN, VAL), data.rows(VAL)
        weights = self.objective.weights(settings, data.classes, data.labels[train])
        augmentation = Augmentation.of(settings, code.get("augment", {}))
        frozen = FrozenPass(
            self.classifier, engine, data, augmentation, work.cache / "features", _basis(work, engine), requests
        )
        self._learner = learner = learner_for(settings, frozen, train, val, weights)
        self.network, self._augmentation = learner.network, learner.augmentation

        def batches(rows: Rows, places: Rows, size: int, drop_last: bool) -> Batches:
            labels = self.objective.to_learn(data.labels[rows], data.record.units).to(engine.device)
            store = Store(learner.inputs, places, labels.device, learner.intake)
            return Batches(store, labels, size, learner.scaling, drop_last)

        assert settings.epochs and settings.batch_size, "the plan settles these"
        self.train = batches(train, learner.train, settings.batch_size, settings.drop_last)
        at_once = engine.scoring_batch_size(self.classifier.spec.largest_size)
        self.val = batches(val, learner.val, at_once, False) if settings.holdout else None

        self.total_steps = math.ceil(round(settings.epochs * self.train.per_epoch, 6)) or 1
        self.criterion = make_criterion(self.objective, settings, data.classes, weights, code.get("loss", {}))
        self.criterion.to(engine.device)
        _require_planned_imports(work)
        parameters = [*self.criterion.parameters(), *self.network.parameters()]
        self.optimizer = Optimizer(parameters, settings, self.total_steps, engine, self.objective.head_share)
        self.history = History(self.train.per_epoch, engine.device)
        self.stopping = EarlyStopping(settings.patience)

    def accelerated(self, make_step: Callable[[Forward, nn.Module, Optimizer, Objective], Step], kernels: Path) -> Step:
        """To be called before any checkpoint is loaded."""
        trainee = Trainee(
            self.network,
            self.criterion,
            self.optimizer,
            lambda network, loss: make_step(network, loss, self.optimizer, self.objective),
        )
        return self.engine.accelerate(trainee, self._examples(), kernels)

    def _examples(self) -> Iterator[tuple[Batch, Batch]]:
        """Two different full batches, at each size that the images will have."""
        batches = [next(self.train.shuffled((self.seed, epoch), self._augmentation, 0)) for epoch in range(2)]
        for progress in STAGES_OF_GROWTH if self.settings.start_size < 1 else (1,):
            first, second = ((resized(images, self.settings.start_size, progress), y) for images, y in batches)
            yield first, second

    @property
    def finished(self) -> bool:
        return self.history.ended_steps >= self.total_steps or self.stopping.should_stop

    def remaining_batches(self) -> Iterator[tuple[Tensor, Tensor]]:
        """Of the current epoch, which a resumed run enters in the middle and a short run leaves early."""
        history, settings, ranks = self.history, self.settings, self.engine.ranks
        batches = self.train.shuffled((self.seed, len(history.epochs)), self._augmentation, history.running.steps)
        for step, (images, labels) in zip(range(history.steps, self.total_steps), batches, strict=False):
            if ranks.count > 1:  # each rank needs numbers of its own, and only the first one's state is saved
                seed_all(int(np.random.SeedSequence([self.seed, step, ranks.number]).generate_state(1)[0]))
            yield resized(images, settings.start_size, step / self.total_steps), labels

    def check_finite(self) -> None:
        """Batch norm's averages too, which fp16 can overflow while the loss stays finite."""
        averages = [buffer for name, buffer in self.network.named_buffers() if "running" in name]
        sums = torch.stack([each.detach().sum().abs() for each in (*self.network.parameters(), *averages)])
        self.history.check_finite(*sums.tolist(), math.inf if self.optimizer.kept_overflowing else 0)

    def finished_classifier(self) -> Classifier:
        self._learner.finish()
        return self.classifier

    def training_features(self) -> Iterator[NDArray[np.floating]] | None:
        """In batches, where a frozen network's features of the training split are at hand."""
        if not (self.settings.freeze and self.settings.holdout):
            return None
        places = self._learner.train
        return (self._learner.inputs[places[start : start + 1024]] for start in range(0, len(places), 1024))

    def allocations(self) -> list[Allocation]:
        """Where the run has been trained and for how long: one entry, and another for each resumption."""
        here, speedups = describe_allocation(self.engine, time.perf_counter() - self._started), self.engine.speedups
        here = replace(here, runs_at_once=self.runs_at_once, compiled=speedups.compiled, speedups=speedups)
        return [*self._earlier_allocations, here]

    def state_dict(self) -> dict[str, Any]:
        state = {name: part.state_dict() for name, part in self._parts().items()}
        return state | {
            "random": random_state(self.engine.device.type),
            "allocations": list(map(asdict, self.allocations())),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name, part in self._parts().items():
            part.load_state_dict(state[name])
        self._earlier_allocations = [as_record(Allocation, each) for each in state["allocations"]]
        restore_random_state(state["random"], self.engine.device.type)

    def _parts(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("network", "criterion", "optimizer", "history", "stopping")}


def _basis(work: Train, engine: Engine) -> list[object]:
    """What the values of frozen layers depend on, besides their weights and the images."""
    how = [engine.hardware.name, engine.threads, engine.speedups.onednn, engine.speedups.precision, torch.__version__]
    changes = {"top_blocks", "flip", "flip_vertical", "shift", "jitter", "rotate", "zoom", "colour", "augment"}
    return [list(map(str, how)), work.identity.code, work.identity.settings.model_dump(include=changes)]


def _require_planned_imports(work: Train) -> None:
    """To be called once a user's code has been imported, after which edits no longer reach it."""
    if changed := [str(file) for file, sha256 in work.imported.items() if file_sha256(file) != sha256]:
        raise InputChanged(f"{some(changed)} changed after the study was planned; run again")
