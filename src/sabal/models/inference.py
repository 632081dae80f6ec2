"""A model's answers for many images."""

import math

import numpy as np
from numpy.typing import NDArray

from sabal.engine.engine import Engine
from sabal.engine.hardware import Hardware
from sabal.engine.scoring import Scorer
from sabal.engine.speedups import for_scoring
from sabal.models.model import Model


def scoring_engine(hardware: Hardware, model: Model, threads: int) -> Engine:
    return Engine(hardware, for_scoring(hardware, model.spec.gpu_speedups, bool(model.spec.code)), threads)


class Inference:
    """Of a model that has been placed on the engine's device."""

    def __init__(self, model: Model, engine: Engine) -> None:
        self.model, self.engine = model, engine
        largest = max((member.spec.largest_size for member in model.members), key=math.prod)
        self._scorer = Scorer(engine, model.answers, largest)

    @classmethod
    def on(cls, hardware: Hardware, model: Model, threads: int) -> "Inference":
        engine = scoring_engine(hardware, model, threads)
        return cls(model.placed(engine), engine)

    @property
    def batch_size(self) -> int:
        return self._scorer.batch_size

    def probabilities(self, images: NDArray[np.uint8], rows: NDArray[np.intp]) -> NDArray[np.float32]:
        return np.asarray(self.outputs(images, rows)[0])

    def outputs(self, images: NDArray[np.uint8], rows: NDArray[np.intp]) -> NDArray[np.float32]:
        """2 × images × classes: the probabilities, and those from each image alone, without its other views."""
        self.model.eval()
        none = np.empty((2, 0, len(self.model.spec.classes)), np.float32)
        return np.concatenate([none, *self._scorer.batches(images, rows)], axis=1)
