"""A recipe's optimisers, learning-rate schedule and loss scaling, behind the usual three calls."""

import math
import warnings
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from sabal.models.devices import Device
from sabal.study.settings import Settings
from sabal.training.muon import Muon
from sabal.training.ranks import Ranks


class Optimizer:
    def __init__(
        self, parameters: Iterable[nn.Parameter], settings: Settings, total_steps: int, device: Device, ranks: Ranks
    ) -> None:
        self._parameters = [parameter for parameter in parameters if parameter.requires_grad]
        self._optimizers = _optimizers(self._parameters, settings, device)
        self._settings, self._total_steps, self._ranks = settings, total_steps, ranks
        self._factor = 1.0
        for optimizer in self._optimizers:
            for group in optimizer.param_groups:
                group["peak_lr"] = group["lr"]
                if device.is_tuned_gpu:  # a CUDA graph would keep a plain number as it was when recorded
                    group.update(lr=torch.tensor(group["lr"], device=device.kind), capturable=True)
        if device.is_tuned_gpu:
            warnings.filterwarnings("ignore", "This instance was constructed with capturable=True")
        # Small gradients underflow in fp16 unless the loss is scaled up first.
        self._scaler = torch.amp.GradScaler(device.kind, enabled=device.precision == "fp16")

    def follow_schedule(self, step: int) -> None:
        factor = rate_factor(self._settings, step, self._total_steps)
        if factor == self._factor:
            return
        self._factor = factor
        for optimizer in self._optimizers:
            for group in optimizer.param_groups:
                if isinstance(group["lr"], Tensor):
                    group["lr"].fill_(group["peak_lr"] * factor)
                else:
                    group["lr"] = group["peak_lr"] * factor

    def zero_grad(self) -> None:
        for parameter in self._parameters:
            parameter.grad = None

    def backward(self, loss: Tensor) -> None:
        self._scaler.scale(self._ranks.weighted(loss)).backward()

    def step(self) -> None:
        for optimizer in self._optimizers:
            self._scaler.step(optimizer)
        self._scaler.update()

    def state_dict(self) -> dict[str, Any]:
        states = [optimizer.state_dict()["state"] for optimizer in self._optimizers]
        return {"states": states, "scaler": self._scaler.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """The checkpoint may come from other hardware, with another precision and memory layout."""
        for optimizer, saved in zip(self._optimizers, state["states"], strict=True):
            optimizer.load_state_dict(optimizer.state_dict() | {"state": saved})
            for parameter, moments in optimizer.state.items():
                for name, moment in moments.items():
                    if name != "step":  # fused kernels take it that these are laid out like the parameter
                        moments[name] = torch.empty_like(parameter).copy_(moment)
        if state["scaler"]:
            self._scaler.load_state_dict(state["scaler"])


def rate_factor(settings: Settings, step: int, total_steps: int) -> float:
    """The share of the peak rate at a step: a linear rise, then the schedule's fall towards zero."""
    rising = int(settings.warmup * total_steps)
    if step < rising:
        return (step + 1) / (rising + 1)
    fallen = (step - rising) / (total_steps - rising)
    if settings.schedule == "linear":
        return 1 - fallen
    return (1 + math.cos(math.pi * fallen)) / 2 if settings.schedule == "cosine" else 1.0


def _optimizers(parameters: list[nn.Parameter], settings: Settings, device: Device) -> list[torch.optim.Optimizer]:
    shared: dict[str, Any] = {"lr": settings.lr, "weight_decay": settings.weight_decay, "fused": device.tuned or None}
    if settings.optimizer.startswith("muon"):
        return _muon_and_another(parameters, settings, device, shared)
    if settings.optimizer == "sgd":
        return [_sgd(parameters, momentum=settings.momentum, **shared)]
    adam = torch.optim.AdamW if settings.optimizer == "adamw" else torch.optim.Adam
    return [adam(parameters, betas=(settings.momentum, 0.999), **shared)]


def _sgd(parameters: Any, **settings: Any) -> torch.optim.SGD:
    """With its momentum made at once: the fused kernel would leave that unset after an overflow in its first step."""
    optimizer = torch.optim.SGD(parameters, **settings)
    for group in optimizer.param_groups:
        for parameter in group["params"]:
            optimizer.state[parameter]["momentum_buffer"] = torch.zeros_like(parameter)
    return optimizer


def _muon_and_another(
    parameters: list[nn.Parameter], settings: Settings, device: Device, shared: dict[str, Any]
) -> list[torch.optim.Optimizer]:
    """Muon for the hidden layers' weights. Adam or SGD takes the rest, at rates that follow `lr`."""
    matrices = [parameter for parameter in parameters if parameter.ndim > 1]
    vectors = [parameter for parameter in parameters if parameter.ndim <= 1]
    head = [matrices.pop()] if matrices else []
    rest: torch.optim.Optimizer
    if settings.optimizer == "muon":
        groups = [{"params": vectors, "lr": settings.lr / 11}]
        groups += [{"params": head, "lr": 9 * settings.lr / weights[0].numel()} for weights in head]
        rest = torch.optim.AdamW(groups, betas=(0.8, 0.95), **shared)
    else:  # airbench's rates at its 256 features. The head of `strong` divides every gradient by their number.
        scale = settings.lr * head[0].shape[1] / 256
        rates = (vectors, 300 * scale), (head, 3700 * scale)
        groups = [{"params": part, "lr": lr, "weight_decay": settings.weight_decay / lr} for part, lr in rates]
        rest = _sgd(groups, momentum=0.85, nesterov=True, **shared)
    dtype = torch.bfloat16 if device.is_tuned_gpu and device.precision == "bf16" else torch.float32
    return [Muon(matrices, settings.lr, settings.momentum, dtype), rest] if matrices else [rest]
