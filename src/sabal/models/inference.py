"""A classifier's answers for many images."""

import numpy as np
import torch
from numpy.typing import NDArray

from sabal.engine.engine import Engine
from sabal.engine.hardware import Hardware
from sabal.engine.scoring import Scorer
from sabal.engine.speedups import for_scoring
from sabal.models.classifier import Classifier


def scoring_engine(hardware: Hardware, classifier: Classifier, threads: int) -> Engine:
    return Engine(hardware, for_scoring(hardware, classifier.spec.gpu_speedups, bool(classifier.spec.code)), threads)


class Inference:
    """Of a classifier that has been placed on the engine's device."""

    def __init__(self, classifier: Classifier, engine: Engine) -> None:
        self.classifier, self.engine = classifier, engine
        self._scorer = Scorer(engine, lambda images: torch.stack(classifier.answers(images)), classifier.spec.shape)

    @classmethod
    def on(cls, hardware: Hardware, classifier: Classifier, threads: int) -> "Inference":
        engine = scoring_engine(hardware, classifier, threads)
        return cls(classifier.placed(engine), engine)

    @property
    def batch_size(self) -> int:
        return self._scorer.batch_size

    def probabilities(self, images: NDArray[np.uint8], rows: NDArray[np.intp]) -> NDArray[np.float32]:
        return np.asarray(self.outputs(images, rows)[0])

    def outputs(self, images: NDArray[np.uint8], rows: NDArray[np.intp]) -> NDArray[np.float32]:
        """2 × images × classes: the probabilities, and those from each image alone, without its other views."""
        self.classifier.eval()
        none = np.empty((2, 0, len(self.classifier.spec.classes)), np.float32)
        return np.concatenate([none, *self._scorer.batches(images, rows)], axis=1)
