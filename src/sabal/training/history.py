"""Loss and accuracy as training goes on. They stay on the device until an epoch ends."""

import math
from dataclasses import astuple
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from sabal.errors import Diverged
from sabal.records.runs import Epoch

_POINTS_PER_EPOCH = 20


class Scores(NamedTuple):
    loss: float
    accuracy: float


def loss_and_hits(loss: Tensor, hits: Tensor) -> Tensor:
    """A batch's loss, and its number of right answers."""
    return torch.stack([loss.detach(), hits.sum(dtype=loss.dtype)])


class Tally:
    def __init__(self, batches: int, device: torch.device) -> None:
        self.table = torch.zeros(batches, 2, device=device)
        self.sizes: list[int] = []

    @property
    def steps(self) -> int:
        return len(self.sizes)

    def add(self, scores: Tensor, labels: Tensor) -> None:
        self.table[len(self.sizes)] = scores
        self.sizes.append(labels.shape[0])

    def scores(self, start: int = 0, end: int | None = None) -> Scores:
        part = slice(start, self.steps if end is None else end)
        sizes = self.sizes[part]
        losses, hits = self.table[part].T.tolist()
        return Scores(float(np.average(losses, weights=sizes)), sum(hits) / sum(sizes))


class History:
    def __init__(self, steps_per_epoch: int, device: torch.device) -> None:
        self.steps_per_epoch = steps_per_epoch
        self.running = Tally(steps_per_epoch, device)
        self.ended_steps = 0
        self.epochs: list[Epoch] = []
        self.trace: list[list[float]] = []  # epoch, loss and accuracy within the first epochs, for short runs

    @property
    def steps(self) -> int:
        return self.ended_steps + self.running.steps

    def end_epoch(self, validation: Scores | None) -> None:
        scores = [*self.running.scores(), *(validation or ())]
        self.check_finite(*scores)
        if len(self.epochs) < 3:
            edges = np.unique(np.linspace(0, self.running.steps, _POINTS_PER_EPOCH + 1).astype(int)).tolist()
            for start, end in pairwise(edges):
                self.trace.append([(self.ended_steps + end) / self.steps_per_epoch, *self.running.scores(start, end)])
        self.ended_steps += self.running.steps
        self.running.sizes.clear()
        self.epochs.append(Epoch(self.ended_steps / self.steps_per_epoch, *scores))

    def check_finite(self, *values: float) -> None:
        if not all(map(math.isfinite, values)):
            raise Diverged(
                f"the loss stopped being finite in epoch {len(self.epochs) + 1}. "
                "The learning rate is the usual cause: try an lr ten times smaller."
            )

    def state_dict(self) -> dict[str, Any]:
        epochs = list(map(astuple, self.epochs))
        return {"ended_steps": self.ended_steps, "epochs": epochs, "trace": self.trace} | vars(self.running)

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.ended_steps, self.trace = state["ended_steps"], state["trace"]
        self.epochs = [Epoch(*values) for values in state["epochs"]]
        self.running.table.copy_(state["table"])
        self.running.sizes = state["sizes"]
