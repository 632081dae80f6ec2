"""Early stopping on the validation loss."""

import math
from typing import Any

from torch import Tensor, nn

from sabal.models.weights import set_weights
from sabal.training.history import Scores


class EarlyStopping:
    """With no patience it does nothing, and the last weights are the model."""

    def __init__(self, patience: int | None) -> None:
        self.patience = patience
        self.epochs = 0
        self.best_epoch: int | None = None
        self.best_loss = math.inf
        self.best_weights: dict[str, Tensor] = {}

    @property
    def should_stop(self) -> bool:
        return bool(self.patience and self.best_epoch and self.epochs - self.best_epoch >= self.patience)

    def update(self, validation: Scores | None, network: nn.Module) -> None:
        self.epochs += 1
        if self.patience and validation and validation.loss < self.best_loss:
            self.best_epoch, self.best_loss = self.epochs, validation.loss
            self.best_weights = {name: value.clone() for name, value in network.state_dict().items()}

    def restore_best(self, network: nn.Module) -> None:
        if self.best_weights:
            set_weights(network, self.best_weights)

    def state_dict(self) -> dict[str, Any]:
        return dict(vars(self))

    def load_state_dict(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
