"""Stretching and shifting a model's scores so that they fit some labels best. With one slope, this is a temperature."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from sabal.records.finish import Affine

_PULL = 0.5  # as much as half an image: keeps a slope finite where every answer is right, and offsets near 0
_DIGITS = 4  # so that a processor's last bits do not reach the model file


class Fit(NamedTuple):
    affine: Affine
    loss: float


@torch.enable_grad()
def fit_affine(scores: Tensor, loss: Callable[[Tensor], Tensor], with_offsets: bool, each_output: bool = False) -> Fit:
    """`loss` is a mean over the images, for their scores after the change."""
    count, outputs = scores.shape
    spread = float(scores.std(0, correction=0).mean().clamp(min=1e-6))
    logarithms = torch.zeros(outputs if each_output else 1, requires_grad=True)  # of slopes, for scores of spread 1
    offsets = torch.zeros(outputs if with_offsets else 1, requires_grad=with_offsets)
    optimizer = torch.optim.LBFGS([logarithms, offsets][: 1 + with_offsets], max_iter=60, line_search_fn="strong_wolfe")

    def changed() -> Tensor:
        return scores * (logarithms.clamp(max=10).exp() / spread) + offsets

    def step() -> Tensor:
        optimizer.zero_grad()
        total = loss(changed()) + _PULL / count * (logarithms.square().mean() + 0.1 * offsets.square().mean())
        total.backward()
        return total

    optimizer.step(step)
    slopes = [float(f"{slope:.{_DIGITS}g}") for slope in (logarithms.exp() / spread).tolist()]
    return Fit(Affine(slopes, [round(offset, _DIGITS) for offset in offsets.tolist()]), loss(changed().detach()).item())


def applied(affine: Affine, scores: Tensor) -> Tensor:
    return scores * scores.new_tensor(affine.slopes) + scores.new_tensor(affine.offsets)
