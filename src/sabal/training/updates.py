"""The rules by which gradients change weights: torch's Adam and SGD, and Muon.

torch's optimiser classes make their moments in the first step and replace them on loading, and a recorded step would
go on with the old ones. These call torch's functions on moments that are made at once and only change in place.
"""

import math
from abc import ABC, abstractmethod

import torch
from torch import Tensor, nn
from torch.optim.adam import adam
from torch.optim.sgd import sgd

from sabal.engine.engine import Engine


class Update(ABC):
    def __init__(self, parameters: list[nn.Parameter], lr: float, engine: Engine) -> None:
        self.parameters, self._peak_lr = parameters, lr
        self._is_complex = any(parameter.is_complex() for parameter in parameters)
        self._fused = engine.speedups.fused_optimizer and not self._is_complex
        # A CUDA graph would keep a plain number as it was when recorded.
        self._lr = torch.tensor(lr, device=engine.device) if self._fused and engine.is_tuned_gpu else lr
        self.moments = [self._first_moments(parameter) for parameter in parameters]

    def set_rate(self, factor: float) -> None:
        if isinstance(self._lr, Tensor):
            self._lr.fill_(self._peak_lr * factor)
        else:
            self._lr = self._peak_lr * factor

    def apply(self, overflowed: Tensor | None) -> None:
        """Where `overflowed` is 1, nothing changes. Fused kernels see to that without waiting for the card."""
        used = [
            (parameter, parameter.grad, *moments)
            for parameter, moments in zip(self.parameters, self.moments, strict=True)
            if parameter.grad is not None
        ]
        if used and (self._fused or not overflowed):
            self._apply([list(column) for column in zip(*used, strict=True)], overflowed if self._fused else None)

    def _first_moments(self, parameter: Tensor) -> list[Tensor]:
        return [torch.zeros_like(parameter)]

    @abstractmethod
    def _apply(self, columns: list[list[Tensor]], overflowed: Tensor | None) -> None:
        """`columns` are the weights, their gradients, and each kind of moment."""


class Adam(Update):
    def __init__(
        self,
        parameters: list[nn.Parameter],
        lr: float,
        engine: Engine,
        betas: tuple[float, float],
        weight_decay: float,
        decoupled: bool,  # as in AdamW
    ) -> None:
        super().__init__(parameters, lr, engine)
        self._betas, self._weight_decay, self._decoupled = betas, weight_decay, decoupled

    def _first_moments(self, parameter: Tensor) -> list[Tensor]:
        steps = torch.zeros((), device=parameter.device if self._fused else "cpu")
        return [torch.zeros_like(parameter), torch.zeros_like(parameter), steps]

    def _apply(self, columns: list[list[Tensor]], overflowed: Tensor | None) -> None:
        weights, gradients, means, squares, steps = columns
        adam(
            weights,
            gradients,
            means,
            squares,
            [],
            steps,
            fused=self._fused or None,
            found_inf=overflowed,
            has_complex=self._is_complex,
            decoupled_weight_decay=self._decoupled,
            amsgrad=False,
            beta1=self._betas[0],
            beta2=self._betas[1],
            lr=self._lr,
            weight_decay=self._weight_decay,
            eps=1e-8,
            maximize=False,
        )


class SGD(Update):
    def __init__(
        self,
        parameters: list[nn.Parameter],
        lr: float,
        engine: Engine,
        momentum: float,
        weight_decay: float,
        nesterov: bool = False,
    ) -> None:
        super().__init__(parameters, lr, engine)
        self._momentum, self._weight_decay, self._nesterov = momentum, weight_decay, nesterov

    def _apply(self, columns: list[list[Tensor]], overflowed: Tensor | None) -> None:
        weights, gradients, velocities = columns
        sgd(
            weights,
            gradients,
            list(velocities),
            fused=self._fused or None,
            found_inf=overflowed,
            weight_decay=self._weight_decay,
            momentum=self._momentum,
            lr=self._lr,
            dampening=0,
            nesterov=self._nesterov,
            maximize=False,
        )


class Muon(Update):
    """Momentum whose update is made nearly orthogonal (Keller Jordan and others, 2024).

    Unlike torch.optim.Muon, this takes convolution filters, can work in fp32, which processors do quickly, and
    keeps each layer's norm fixed as airbench does, so that one rate suits every layer.
    """

    def __init__(self, parameters: list[nn.Parameter], lr: float, engine: Engine, momentum: float) -> None:
        super().__init__(parameters, lr, engine)
        self._momentum = momentum
        self._dtype = torch.bfloat16 if engine.is_tuned_gpu and engine.speedups.precision == "bf16" else torch.float32

    def _apply(self, columns: list[list[Tensor]], overflowed: Tensor | None) -> None:
        kept = self._momentum if overflowed is None else self._momentum + (1 - self._momentum) * overflowed
        rate = self._lr if overflowed is None else self._lr * (1 - overflowed)
        for weight, gradient, velocity in zip(*columns, strict=True):
            if overflowed is not None:
                gradient.masked_fill_(overflowed > 0, 0)
            velocity.mul_(kept).add_(gradient)
            update = _orthogonalised(gradient.add(velocity, alpha=self._momentum).flatten(1), self._dtype)
            weight.mul_(math.sqrt(len(weight)) / weight.norm().clamp(min=1e-12))
            weight.sub_(update.reshape(weight.shape) * rate)


def _orthogonalised(matrix: Tensor, dtype: torch.dtype) -> Tensor:
    """Three Newton-Schulz steps, which bring the larger singular values near 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalised(matrix.T, dtype).T
    x: Tensor = (matrix / (matrix.norm() + 1e-12)).to(dtype)
    for _ in range(3):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x
