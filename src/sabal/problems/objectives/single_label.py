"""Learning one class for each image: a logit for each class, or a single one for the second of two."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from sabal.config.settings import Settings
from sabal.problems.affine import applied, fit_affine
from sabal.problems.objectives.objective import Calibrated, Objective
from sabal.records.finish import Affine


class SingleLabelObjective(Objective):
    def width(self, settings: Settings, classes: int) -> int:
        return 1 if settings.loss == "binary" else classes

    def weights(self, settings: Settings, classes: Sequence[str], labels: NDArray[Any]) -> Tensor | None:
        if not (given := settings.class_weights):
            return None
        counts = np.bincount(labels, minlength=len(classes))
        weights = np.array([given.get(name, 1) for name in classes]) if isinstance(given, dict) else 1 / counts.clip(1)
        return torch.tensor(weights * counts.sum() / (weights @ counts), dtype=torch.float32)  # a mean of 1

    def criterion(self, settings: Settings, weight: Tensor | None) -> nn.Module:
        return CrossEntropy(settings, weight)

    def weight_of_each(self, weights: Tensor, targets: Tensor) -> Tensor:
        return weights[targets]

    def losses(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return nn.functional.cross_entropy(_class_scores(outputs), targets, reduction="none")

    def as_numbers(self, targets: Tensor, width: int) -> Tensor:
        return nn.functional.one_hot(targets, max(2, width))[:, -width:].float()

    def calibration(self, probabilities: Tensor, targets: Tensor) -> Calibrated:
        """A temperature (Guo and others, 2017), which changes no answer."""
        scores = _logarithms(probabilities)
        centred = scores - scores.mean(1, keepdim=True)
        return Calibrated(*fit_affine(centred, lambda scaled: self.losses(scaled, targets).mean(), with_offsets=False))

    def calibrated(self, probabilities: Tensor, calibration: Affine | None) -> Tensor:
        return applied(calibration, _logarithms(probabilities)).softmax(-1) if calibration else probabilities

    def hits(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return _class_scores(outputs).argmax(1) == targets

    def probabilities(self, outputs: Tensor) -> Tensor:
        return _class_scores(outputs).softmax(1)

    def lead(self, probabilities: Tensor) -> Tensor:
        best, second = probabilities.topk(2).values.unbind(1)
        return best - second

    def class_scores(self, outputs: Tensor) -> Tensor:
        return _class_scores(outputs)


class CrossEntropy(nn.Module):
    """Over the scores [0, z] of a network with one output, this is binary cross-entropy."""

    weight: Tensor | None

    def __init__(self, settings: Settings, weight: Tensor | None) -> None:
        super().__init__()
        self._softmax, self._smoothing = settings.softmax, settings.label_smoothing
        self.register_buffer("weight", weight)

    def forward(self, outputs: Tensor, labels: Tensor) -> Tensor:
        # The extra softmax of some tutorials belongs to the loss, so no reported probability goes through two.
        scores = outputs.softmax(1) if self._softmax else _class_scores(outputs)
        if self.weight is None:
            return nn.functional.cross_entropy(scores, labels, label_smoothing=self._smoothing)
        # By the image's own class alone. torch's `weight` would also smooth every label towards the rare classes.
        losses = nn.functional.cross_entropy(scores, labels, label_smoothing=self._smoothing, reduction="none")
        return (losses * self.weight[labels]).mean()


def _logarithms(probabilities: Tensor) -> Tensor:
    return probabilities.clamp(min=1e-30).log()


def _class_scores(outputs: Tensor) -> Tensor:
    """A single logit z becomes [0, z], whose softmax is the sigmoid of z."""
    return nn.functional.pad(outputs, (1, 0)) if outputs.shape[1] == 1 else outputs
