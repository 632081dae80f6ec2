"""Learning a number: one output, in spreads from the centre."""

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

_SQUARED_WITHIN = 0.1  # spreads. Beyond that an error counts by its size, so that one wild label cannot rule.
_FEWEST_TO_CALIBRATE = 20
_FARTHEST, _FARTHEST_IF_SQUARED = 25, 6  # spreads
_STEPS = 2**14  # to a spread. Targets are rounded to these, so that other units give the very same ones.


class RegressionObjective(Objective):
    output_name = "number"
    head_share = 0.03  # a logit may overshoot and still be right, and a number may not

    def to_learn(self, labels: NDArray[Any], units: Units) -> Tensor:
        spreads = ((labels - units.centre) / units.spread).clip(-_FARTHEST, _FARTHEST)
        return torch.from_numpy(np.round(spreads * _STEPS) / _STEPS).float()[:, None]

    def criterion(self, settings: Settings, weight: Tensor | None) -> nn.Module:
        return nn.SmoothL1Loss(beta=_SQUARED_WITHIN)

    def losses(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return nn.functional.smooth_l1_loss(outputs, targets, reduction="none", beta=_SQUARED_WITHIN)[:, 0]

    def as_numbers(self, targets: Tensor, width: int) -> Tensor:
        return targets.clamp(-_FARTHEST_IF_SQUARED, _FARTHEST_IF_SQUARED)

    def hits(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return 1 - (outputs - targets)[:, 0].square().clamp(max=_FARTHEST_IF_SQUARED**2)

    def probabilities(self, outputs: Tensor) -> Tensor:
        return outputs

    def lead(self, probabilities: Tensor) -> Tensor:
        """Other views always have something to add."""
        return torch.zeros_like(probabilities[:, 0])

    def calibration(self, probabilities: Tensor, targets: Tensor) -> Calibrated:
        """A slope and an offset. Training leaves a network's numbers too near their mean, or shifted by batch norm."""
        if len(targets) < _FEWEST_TO_CALIBRATE:
            return Calibrated(None, self.losses(probabilities, targets).mean().item())
        return Calibrated(*fit_affine(probabilities, lambda changed: self.losses(changed, targets).mean(), True))

    def calibrated(self, probabilities: Tensor, calibration: Affine | None) -> Tensor:
        return applied(calibration, probabilities) if calibration else probabilities

    def for_users(self, probabilities: Tensor, units: Units) -> Tensor:
        numbers = probabilities.double()
        return numbers * numbers.new_tensor([units.spread]) + numbers.new_tensor([units.centre])
