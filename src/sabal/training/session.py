"""The objects of one run, and the state that a checkpoint must hold for it to go on exactly as before."""

import math
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from sabal.data.packed import TRAIN, VAL, Packed, Rows
from sabal.files import read_sources
from sabal.jobs import Task
from sabal.models.classifier import Classifier
from sabal.models.devices import Device
from sabal.models.inference import batch_size_for, probabilities
from sabal.models.provenance import describe_allocation
from sabal.signals import Requests
from sabal.study.architectures import is_plain_arithmetic
from sabal.study.settings import Settings
from sabal.training.augmentation import Augmentation, resized
from sabal.training.batches import Batches
from sabal.training.compiling import compiled, wants_compiling
from sabal.training.graphs import replayed
from sabal.training.history import History
from sabal.training.losses import make_criterion
from sabal.training.optimizer import Optimizer
from sabal.training.preparing import initial_classifier
from sabal.training.probe import Probe, features_of
from sabal.training.randomness import random_state, restore_random_state, seed_all
from sabal.training.ranks import Ranks, Step
from sabal.training.stopping import EarlyStopping
from sabal.training.store import Store

_LEAST_STEPS_TO_TRACE = 1000


class Session:
    def __init__(self, task: Task, data: Packed, device: Device, requests: Requests) -> None:
        self._started = time.perf_counter()
        self._earlier_allocations: list[dict[str, Any]] = []
        self.settings = settings = Settings.model_validate(task["identity"]["settings"])
        self.seed, self.device, self.ranks = task["identity"]["seed"], device, Ranks()
        self._runs_at_once = task["at_once"]
        code = {role: read_sources(Path(folder)) for role, folder in task["own_code"].items()}
        weights = task["weights"] and Path(task["weights"])
        self.classifier = device.place(initial_classifier(settings, data, self.seed, code.get("model", {}), weights))
        self.untrained_examples = probabilities(self.classifier, data.images, data.examples()).tolist()

        # What the loop trains, and on what: the network on images, or only its last layer on features.
        self.network: nn.Module = self.classifier.network
        inputs: NDArray[Any] = data.images
        shrink: nn.Module = self.classifier.shrink
        scaling: nn.Module = self.classifier.scaling
        if settings.freeze:
            basis = [device.describe(), task["identity"]["code"], str(torch.__version__)]
            inputs = features_of(self.classifier, data, Path(task["features"]), basis, requests)
            self.network = Probe(self.classifier, inputs, data).to(device.kind)
            shrink = scaling = nn.Identity()

        def batches(rows: Rows, size: int, drop_last: bool) -> Batches:
            labels = torch.from_numpy(data.labels[rows]).to(device.kind)
            return Batches(Store(inputs, rows, labels.device, shrink), labels, size, scaling, drop_last)

        assert settings.epochs and settings.batch_size, "the plan settles these"
        rows = data.rows(TRAIN) if settings.holdout else data.rows(TRAIN, VAL)
        self.train = batches(rows, settings.batch_size, settings.drop_last)
        self.val = batches(data.rows(VAL), batch_size_for(data.about["shape"]), False) if settings.holdout else None

        self.total_steps = math.ceil(round(settings.epochs * self.train.per_epoch, 6)) or 1
        self.criterion = make_criterion(settings, data.classes, data.labels[rows], code.get("loss", {})).to(device.kind)
        parameters = [*self.criterion.parameters(), *self.network.parameters()]
        self.optimizer = Optimizer(parameters, settings, self.total_steps, device, self.ranks)
        self.history = History(self.train.per_epoch, device)
        self.stopping = EarlyStopping(settings.patience)

        # The network and the criterion as a step calls them.
        self.forward, self.loss = self.ranks.in_step(self.network), self.ranks.in_step(self.criterion)
        self._is_compiled = wants_compiling(settings, data.about["shape"], self.total_steps, device)
        if self._is_compiled:
            self.forward = compiled(self.forward, Path(task["compiled"]))

    def accelerated(self, step: Step) -> Step:
        settings, device = self.settings, self.device
        if self.ranks.count > 1 or self._is_compiled or not is_plain_arithmetic(settings):
            return self.ranks.shared(step)
        is_steady = settings.schedule == "constant" and not settings.warmup and device.precision == "fp32"
        repays_trace = device.kind == "cpu" and is_steady and self.total_steps >= _LEAST_STEPS_TO_TRACE
        return replayed(step) if device.is_tuned_gpu or repays_trace else step

    @property
    def finished(self) -> bool:
        return self.history.ended_steps >= self.total_steps or self.stopping.should_stop

    def remaining_batches(self) -> Iterator[tuple[Tensor, Tensor]]:
        """Of the current epoch, which a resumed run enters in the middle and a short run leaves early."""
        history, settings = self.history, self.settings
        augmentation = Augmentation(settings.flip, settings.shift or 0, settings.flip_vertical, settings.jitter)
        batches = self.train.shuffled((self.seed, len(history.epochs)), augmentation, history.running.steps)
        for step, (images, labels) in zip(range(history.steps, self.total_steps), batches, strict=False):
            if self.ranks.count > 1:  # each rank needs numbers of its own, and only the first one's state is saved
                seed_all(int(np.random.SeedSequence([self.seed, step, self.ranks.number]).generate_state(1)[0]))
            yield resized(images, settings.start_size, step / self.total_steps), labels

    def finished_classifier(self) -> Classifier:
        if isinstance(self.network, Probe):
            self.network.install(self.classifier)
        return self.classifier

    def allocations(self) -> list[dict[str, Any]]:
        """Where the run has been trained and for how long: one entry, and another for each resumption."""
        seconds = time.perf_counter() - self._started
        how = {"ranks": self.ranks.count, "runs_at_once": self._runs_at_once, "compiled": self._is_compiled}
        return [*self._earlier_allocations, describe_allocation(self.device, seconds) | how]

    def state_dict(self) -> dict[str, Any]:
        state = {name: part.state_dict() for name, part in self._parts().items()}
        return state | {"random": random_state(self.device.kind), "allocations": self.allocations()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name, part in self._parts().items():
            part.load_state_dict(state[name])
        self._earlier_allocations = state["allocations"]
        restore_random_state(state["random"], self.device.kind)

    def _parts(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("network", "criterion", "optimizer", "history", "stopping")}
