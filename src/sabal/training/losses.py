"""The loss of a recipe."""

from torch import Tensor, nn

from sabal.models.classifier import class_scores
from sabal.study.settings import Settings


class Criterion:
    """Cross-entropy. Over the scores [0, z] of a network with one output, that is binary cross-entropy."""

    def __init__(self, settings: Settings) -> None:
        self._softmax = settings.softmax
        self._smoothing = settings.label_smoothing

    def __call__(self, outputs: Tensor, labels: Tensor) -> Tensor:
        # The extra softmax of some tutorials belongs to the loss, so no reported probability goes through two.
        scores = outputs.softmax(1) if self._softmax else class_scores(outputs)
        return nn.functional.cross_entropy(scores, labels, label_smoothing=self._smoothing)
