"""Stretching and shifting a model's scores so that they fit some labels best. With one slope, this is a temperature."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from sabal.records.finish import Affine

_PULL = 0.5  # as much as half an image: keeps a slope finite where every answer is right, and offsets near 0
_DIGITS = 4  # so that a processor's last bits do not reach the model file
_STOPPING = {"maxiter": 60, "gtol": 1e-7, "ftol": 1e-9}


class Fit(NamedTuple):
    affine: Affine
    loss: float


@torch.enable_grad()
def fit_affine(scores: Tensor, loss: Callable[[Tensor], Tensor], with_offsets: bool, each_output: bool = False) -> Fit:
    """`loss` is a mean over the images, for their scores after the change."""
    from scipy.optimize import minimize  # torch's own L-BFGS would import its compiler, which takes over a second

    count, outputs = scores.shape
    spread = float(scores.std(0, correction=0).mean().clamp(min=1e-6))
    sizes = [outputs if each_output else 1, outputs if with_offsets else 0]

    def parts(numbers: Tensor) -> tuple[Tensor, Tensor]:
        """The logarithms of the slopes, for scores of spread 1, and the offsets."""
        logarithms, offsets = numbers.float().split(sizes)
        return logarithms.clamp(max=10), offsets if with_offsets else torch.zeros(1)

    def loss_with(logarithms: Tensor, offsets: Tensor) -> Tensor:
        return loss(scores * (logarithms.exp() / spread) + offsets)

    def total_and_gradient(point: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        logarithms, offsets = parts(numbers := torch.tensor(point, requires_grad=True))
        pull = _PULL / count * (logarithms.square().mean() + 0.1 * offsets.square().mean())
        total = loss_with(logarithms, offsets) + pull
        return total.item(), torch.autograd.grad(total, numbers)[0].numpy()

    best = minimize(total_and_gradient, np.zeros(sum(sizes)), jac=True, method="L-BFGS-B", options=_STOPPING)
    logarithms, offsets = parts(torch.from_numpy(best.x))
    slopes = [float(f"{slope:.{_DIGITS}g}") for slope in (logarithms.exp() / spread).tolist()]
    affine = Affine(slopes, [round(offset, _DIGITS) for offset in offsets.tolist()])
    return Fit(affine, loss_with(logarithms, offsets).item())


def applied(affine: Affine, scores: Tensor) -> Tensor:
    return scores * scores.new_tensor(affine.slopes) + scores.new_tensor(affine.offsets)
