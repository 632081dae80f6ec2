"""A model's answers for many images."""

import math
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from sabal.engine.engine import Engine
from sabal.engine.hardware import Hardware, claim_hardware
from sabal.engine.scoring import Scorer, joined
from sabal.engine.speedups import for_scoring
from sabal.errors import SabalError
from sabal.models.model import Model


class Found(NamedTuple):
    outputs: NDArray[np.float32]  # images × classes
    of_one_view: NDArray[np.float32]  # the same from each image alone, without its other views
    distances: NDArray[np.float32]  # from the training images; 0 for a model that keeps none

    def require_finite(self) -> "Found":
        if not np.isfinite(self.outputs).all():
            raise SabalError("the model's outputs are not finite; try an lr ten times smaller")
        return self


def scoring_engine(hardware: Hardware, model: Model, threads: int) -> Engine:
    return Engine(hardware, for_scoring(hardware, model.spec.gpu_speedups, bool(model.spec.code)), threads)


class Inference:
    """Of a model that has been placed on the engine's device."""

    def __init__(self, model: Model, engine: Engine) -> None:
        self.model, self.engine = model, engine
        self._size = max((member.spec.largest_size for member in model.members), key=math.prod)
        self._scorer = Scorer(engine, self._side_by_side, self._size)

    @classmethod
    def on(cls, hardware: Hardware, model: Model, threads: int) -> "Inference":
        engine = scoring_engine(hardware, model, threads)
        return cls(model.placed(engine), engine)

    @classmethod
    def claiming(cls, device: str, model: Model, threads: int) -> "Inference":
        """For a process of sabal's own, whose torch settings it changes."""
        inference = cls.on(claim_hardware(device), model, threads)
        inference.engine.activate()
        return inference

    @property
    def batch_size(self) -> int:
        return self._scorer.batch_size

    def probabilities(self, images: NDArray[np.uint8], rows: NDArray[np.intp]) -> NDArray[np.float32]:
        return self.outputs(images, rows).outputs

    def outputs(self, images: NDArray[np.uint8], rows: NDArray[np.intp]) -> Found:
        self.model.eval()
        width = len(self.model.spec.classes)
        table = joined(chain([np.empty((0, 2 * width + 1), np.float32)], self._scorer.batches(images, rows)))
        return Found(*map(np.ascontiguousarray, (table[:, :width], table[:, width:-1], table[:, -1])))

    def features(self, images: NDArray[np.uint8], rows: NDArray[np.intp]) -> Iterator[NDArray[np.float32]]:
        """A batch at a time."""
        return Scorer(self.engine, self.model.eval().features, self._size).batches(images, rows)

    def _side_by_side(self, images: Tensor) -> Tensor:
        answers, distances = self.model.answers_and_distances(images)
        return torch.column_stack([*answers, distances])
