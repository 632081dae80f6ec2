"""The objects of one run, and the state that a checkpoint must hold for it to go on exactly as before."""

import math
import time
from collections.abc import Iterator
from itertools import islice
from typing import Any

import torch
from torch import Tensor

from sabal.data.packed import TRAIN, VAL, Packed
from sabal.models.classifier import Classifier, ModelSpec
from sabal.models.devices import Device
from sabal.models.inference import batch_size_for
from sabal.models.provenance import describe_allocation
from sabal.study.settings import Settings
from sabal.training.augmentation import Augmentation
from sabal.training.batches import Batches
from sabal.training.history import History
from sabal.training.losses import Criterion
from sabal.training.optimizer import Optimizer
from sabal.training.stopping import EarlyStopping


class Session:
    def __init__(self, settings: Settings, data: Packed, seed: int, device: Device) -> None:
        self._started = time.perf_counter()
        self._earlier_allocations: list[dict[str, Any]] = []
        self.settings, self.seed, self.device = settings, seed, device
        self.classifier = device.place(Classifier(model_spec(settings, data), seed))
        self.network = self.classifier.network

        scaling = self.classifier.scaling
        rows = data.rows(TRAIN) if settings.holdout else data.rows(TRAIN, VAL)
        self.train = Batches(data, rows, settings.batch_size, scaling, settings.drop_last)
        self.val = None
        if settings.holdout:
            self.val = Batches(data, data.rows(VAL), batch_size_for(data.about["shape"]), scaling)

        assert settings.epochs is not None, "the plan settles the number of epochs"
        self.total_steps = math.ceil(round(settings.epochs * self.train.per_epoch, 6)) or 1
        self.criterion = Criterion(settings)
        self.optimizer = Optimizer(self.network, settings, self.total_steps, device)
        self.history = History(self.train.per_epoch, device)
        self.stopping = EarlyStopping(settings.patience)

    @property
    def finished(self) -> bool:
        return self.history.ended_steps >= self.total_steps or self.stopping.should_stop

    def remaining_batches(self) -> Iterator[tuple[Tensor, Tensor]]:
        """Of the current epoch, which a resumed run enters in the middle and a short run leaves early."""
        history, settings = self.history, self.settings
        augmentation = Augmentation(settings.flip, settings.shift)
        batches = self.train.shuffled((self.seed, len(history.epochs)), augmentation, history.running.steps)
        return islice(batches, self.total_steps - history.steps)

    def allocations(self) -> list[dict[str, Any]]:
        """Where the run has been trained and for how long: one entry, and another for each resumption."""
        seconds = time.perf_counter() - self._started
        return [*self._earlier_allocations, describe_allocation(self.device, seconds)]

    def state_dict(self) -> dict[str, Any]:
        state = {name: part.state_dict() for name, part in self._parts().items()}
        random = {"cpu": torch.get_rng_state()}  # for dropout; the batches need none
        if self.device.kind == "cuda":
            random["cuda"] = torch.cuda.get_rng_state()
        return state | {"random": random, "allocations": self.allocations()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name, part in self._parts().items():
            part.load_state_dict(state[name])
        self._earlier_allocations = state["allocations"]
        torch.set_rng_state(state["random"]["cpu"])
        if self.device.kind == "cuda" and "cuda" in state["random"]:
            torch.cuda.set_rng_state(state["random"]["cuda"])

    def _parts(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("network", "optimizer", "history", "stopping")}


def model_spec(settings: Settings, data: Packed) -> ModelSpec:
    channels = data.about["shape"][2]
    mean, std = {
        "unit": ([0.0] * channels, [1.0] * channels),
        "symmetric": ([0.5] * channels, [0.5] * channels),
        "standard": (data.about["mean"], data.about["std"]),
    }[settings.scaling]
    outputs = 1 if settings.loss == "binary" else len(data.classes)
    return ModelSpec(settings.model, settings.model_args, data.classes, outputs, data.about["shape"], mean, std)
