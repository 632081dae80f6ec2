"""What training and a model file need of a kind of label."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from sabal.config.settings import Settings
from sabal.records.datasets import Units
from sabal.records.finish import Affine


class Calibrated(NamedTuple):
    affine: Affine | None
    loss: float


class Objective(ABC):
    """`outputs` are a network's own, N × `width`. `targets` are as `to_learn` gives them."""

    output_name = "probabilities"  # in an exported file
    head_share = 1.0  # of the rate at which plain SGD trains a head of classes

    def to_learn(self, labels: NDArray[Any], units: Units) -> Tensor:
        """From a dataset's."""
        return torch.from_numpy(labels)

    def width(self, settings: Settings, classes: int) -> int:
        return classes

    def weights(self, settings: Settings, classes: Sequence[str], labels: NDArray[Any]) -> Tensor | None:
        """Of each class in the loss, if they differ."""
        return None

    def weight_of_each(self, weights: Tensor, targets: Tensor) -> Tensor:
        """For each image, given those of the classes."""
        return torch.ones(len(targets))

    @abstractmethod
    def criterion(self, settings: Settings, weight: Tensor | None) -> nn.Module: ...

    def for_own_loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """The targets as torch's losses take them."""
        return targets

    @abstractmethod
    def losses(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """For each image, the plain loss, whatever a recipe trains with."""

    @abstractmethod
    def as_numbers(self, targets: Tensor, width: int) -> Tensor:
        """N × `width`, for least squares."""

    @abstractmethod
    def hits(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """For each image, how right its answer is. 1 is wholly."""

    @abstractmethod
    def probabilities(self, outputs: Tensor) -> Tensor:
        """What is averaged over views and networks."""

    @abstractmethod
    def lead(self, probabilities: Tensor) -> Tensor:
        """For each image, how far its answer is from being another."""

    @abstractmethod
    def calibration(self, probabilities: Tensor, targets: Tensor) -> Calibrated:
        """From held-out images."""

    @abstractmethod
    def calibrated(self, probabilities: Tensor, calibration: Affine | None) -> Tensor: ...

    def for_users(self, probabilities: Tensor, units: Units) -> Tensor:
        return probabilities

    def class_scores(self, outputs: Tensor) -> Tensor:
        """One for each class, which grows with the evidence for it."""
        return outputs
