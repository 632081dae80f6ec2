"""Learning several labels: a logit for each. A mark that is unknown, and so negative, teaches nothing."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from sabal.config.settings import Settings
from sabal.problems.affine import applied, fit_affine
from sabal.problems.objectives.objective import Calibrated, Objective
from sabal.records.datasets import Units
from sabal.records.finish import Affine

_SUREST = 1e-6  # the probability nearest to 0 or 1 that is told apart


class MultiLabelObjective(Objective):
    def to_learn(self, labels: NDArray[Any], units: Units) -> Tensor:
        return torch.from_numpy(labels).float()

    def weights(self, settings: Settings, classes: Sequence[str], labels: NDArray[Any]) -> Tensor | None:
        """Of the images that have each label, against those that do not."""
        if not (given := settings.class_weights):
            return None
        if isinstance(given, dict):
            return torch.tensor([given.get(name, 1.0) for name in classes])
        return torch.from_numpy((labels == 0).sum(0).clip(1) / (labels == 1).sum(0).clip(1)).float()

    def weight_of_each(self, weights: Tensor, targets: Tensor) -> Tensor:
        each = torch.where(targets == 1, weights, 1).mean(1)
        return each / each.mean()

    def criterion(self, settings: Settings, weight: Tensor | None) -> nn.Module:
        return BinaryCrossEntropy(settings.label_smoothing, weight)

    def for_own_loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """An unknown mark becomes the network's own probability, from which cross-entropy learns nothing."""
        return torch.where(targets < 0, outputs.detach().sigmoid(), targets)

    def losses(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return _known_losses(outputs, targets, targets).mean(1)

    def as_numbers(self, targets: Tensor, width: int) -> Tensor:
        return torch.where(targets < 0, (targets == 1).sum(0) / (targets >= 0).sum(0).clamp(min=1), targets)

    def hits(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return ((targets < 0) | ((outputs > 0) == (targets == 1))).all(1)

    def probabilities(self, outputs: Tensor) -> Tensor:
        return outputs.sigmoid()

    def lead(self, probabilities: Tensor) -> Tensor:
        return (2 * probabilities - 1).abs().amin(1)

    def calibration(self, probabilities: Tensor, targets: Tensor) -> Calibrated:
        """A slope and an offset for each label (Platt, 1999). One that is always or never present is left as it is."""
        present, absent, logits = (targets == 1).sum(0), (targets == 0).sum(0), _logits(probabilities)
        softened = torch.where(targets == 1, (present + 1) / (present + 2), 1 / (absent + 2))
        fit = fit_affine(logits, lambda changed: _known_losses(changed, targets, softened).mean(), True, True).affine
        has_both = ((present > 0) & (absent > 0)).numpy()
        affine = Affine(np.where(has_both, fit.slopes, 1).tolist(), np.where(has_both, fit.offsets, 0).tolist())
        return Calibrated(affine, self.losses(applied(affine, logits), targets).mean().item())

    def calibrated(self, probabilities: Tensor, calibration: Affine | None) -> Tensor:
        return applied(calibration, _logits(probabilities)).sigmoid() if calibration else probabilities


class BinaryCrossEntropy(nn.Module):
    weight: Tensor | None

    def __init__(self, smoothing: float, weight: Tensor | None) -> None:
        super().__init__()
        self._smoothing = smoothing
        self.register_buffer("weight", weight)

    def forward(self, outputs: Tensor, marks: Tensor) -> Tensor:
        losses = _known_losses(outputs, marks, marks + self._smoothing * (0.5 - marks))
        if self.weight is not None:
            losses = losses * torch.where(marks == 1, self.weight, 1)
        return losses.mean()


def _known_losses(outputs: Tensor, marks: Tensor, aims: Tensor) -> Tensor:
    return nn.functional.binary_cross_entropy_with_logits(outputs, aims.clamp(min=0), reduction="none") * (marks >= 0)


def _logits(probabilities: Tensor) -> Tensor:
    bounded = probabilities.clamp(_SUREST, 1 - _SUREST)
    return bounded.log() - (1 - bounded).log()
