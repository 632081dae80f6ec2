"""The loss of a recipe."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from sabal.errors import SabalError
from sabal.models.networks import users_code
from sabal.models.classifier import class_scores
from sabal.config.settings import Settings, is_own


class CrossEntropy(nn.Module):
    """Over the scores [0, z] of a network with one output, this is binary cross-entropy."""

    weight: Tensor | None

    def __init__(self, settings: Settings, weight: Tensor | None) -> None:
        super().__init__()
        self._softmax, self._smoothing = settings.softmax, settings.label_smoothing
        self.register_buffer("weight", weight)

    def forward(self, outputs: Tensor, labels: Tensor) -> Tensor:
        # The extra softmax of some tutorials belongs to the loss, so no reported probability goes through two.
        scores = outputs.softmax(1) if self._softmax else class_scores(outputs)
        if self.weight is None:
            return nn.functional.cross_entropy(scores, labels, label_smoothing=self._smoothing)
        # By the image's own class alone. torch's `weight` would also smooth every label towards the rare classes.
        losses = nn.functional.cross_entropy(scores, labels, label_smoothing=self._smoothing, reduction="none")
        return (losses * self.weight[labels]).mean()


class OwnLoss(nn.Module):
    def __init__(self, settings: Settings, weight: Tensor | None, sources: dict[str, str], classes: int) -> None:
        super().__init__()
        offered = {"num_classes": classes} | ({} if weight is None else {"weight": weight})
        self._name = settings.loss
        self.loss = users_code.construct(settings.loss, sources, offered, settings.loss_args, "loss")

    def forward(self, outputs: Tensor, labels: Tensor) -> Tensor:
        loss = self.loss(outputs, labels)
        if not isinstance(loss, Tensor) or loss.ndim:
            found = f"shape {tuple(loss.shape)}" if isinstance(loss, Tensor) else f"a {type(loss).__name__}"
            raise SabalError(f"{self._name} returns {found}; expected a tensor of one number, such as losses.mean()")
        return loss


def make_criterion(
    settings: Settings, classes: list[str], labels: NDArray[np.int64], sources: dict[str, str]
) -> nn.Module:
    weight = None
    if settings.class_weights:
        counts = np.bincount(labels, minlength=len(classes))
        given = settings.class_weights
        weights = np.array([given.get(name, 1) for name in classes]) if isinstance(given, dict) else 1 / counts.clip(1)
        weight = torch.tensor(weights * counts.sum() / (weights @ counts), dtype=torch.float32)  # a mean of 1
    return OwnLoss(settings, weight, sources, len(classes)) if is_own(settings.loss) else CrossEntropy(settings, weight)
