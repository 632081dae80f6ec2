"""Muon (Keller Jordan and others, 2024): momentum whose update is made nearly orthogonal.

Unlike torch.optim.Muon, this takes convolution filters, can work in fp32, which processors do quickly, and
keeps each layer's norm fixed as airbench does, so that one rate suits every layer.
"""

import math
from collections.abc import Iterable

import torch
from torch import Tensor, nn


class Muon(torch.optim.Optimizer):
    _step_supports_amp_scaling = True  # or else GradScaler would wait for the GPU at every step

    def __init__(self, weights: Iterable[nn.Parameter], lr: float, momentum: float, dtype: torch.dtype) -> None:
        super().__init__(weights, {"lr": lr, "momentum": momentum})
        self._dtype = dtype

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        overflowed = getattr(self, "found_inf", None)
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is None:
                    continue
                if overflowed is not None:
                    weight.grad.div_(getattr(self, "grad_scale")).masked_fill_(overflowed > 0, 0)  # noqa: B009
                if not self.state[weight]:
                    self.state[weight]["velocity"] = torch.zeros_like(weight)
                velocity = self.state[weight]["velocity"].mul_(group["momentum"]).add_(weight.grad)
                update = _orthogonalised(weight.grad.add(velocity, alpha=group["momentum"]).flatten(1), self._dtype)
                weight.mul_(math.sqrt(len(weight)) / weight.norm().clamp(min=1e-12))
                weight.sub_(update.reshape(weight.shape) * group["lr"])


def _orthogonalised(matrix: Tensor, dtype: torch.dtype) -> Tensor:
    """Three Newton-Schulz steps, which bring the larger singular values near 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalised(matrix.T, dtype).T
    x: Tensor = (matrix / (matrix.norm() + 1e-12)).to(dtype)
    for _ in range(3):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x
