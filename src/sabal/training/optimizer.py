"""A recipe's optimisers, learning-rate schedule and loss scaling, behind the usual three calls."""

import math
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from sabal.models.devices import Device
from sabal.study.settings import Settings
from sabal.training.muon import Muon


class Optimizer:
    def __init__(
        self, parameters: Iterable[nn.Parameter], settings: Settings, total_steps: int, device: Device
    ) -> None:
        self._parameters = [parameter for parameter in parameters if parameter.requires_grad]
        self._optimizers = _optimizers(self._parameters, settings, fused=device.tuned)
        self._settings = settings
        self._steps, self._total_steps = 0, total_steps
        for optimizer in self._optimizers:
            for group in optimizer.param_groups:
                group["peak_lr"] = group["lr"]
        # Small gradients underflow in fp16 unless the loss is scaled up first.
        self._scaler = torch.amp.GradScaler(device.kind, enabled=device.precision == "fp16")

    def zero_grad(self) -> None:
        for parameter in self._parameters:
            parameter.grad = None

    def backward(self, loss: Tensor) -> None:
        self._scaler.scale(loss).backward()

    def step(self) -> None:
        factor = rate_factor(self._settings, self._steps, self._total_steps)
        for optimizer in self._optimizers:
            for group in optimizer.param_groups:
                group["lr"] = group["peak_lr"] * factor
            self._scaler.step(optimizer)
        self._scaler.update()
        self._steps += 1

    def state_dict(self) -> dict[str, Any]:
        states = [optimizer.state_dict()["state"] for optimizer in self._optimizers]
        return {"steps": self._steps, "states": states, "scaler": self._scaler.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """The checkpoint may come from other hardware, with another precision and memory layout."""
        self._steps = state["steps"]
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


def _optimizers(parameters: list[nn.Parameter], settings: Settings, fused: bool) -> list[torch.optim.Optimizer]:
    shared: dict[str, Any] = {"lr": settings.lr, "weight_decay": settings.weight_decay, "fused": fused or None}
    if settings.optimizer == "muon":
        return _muon_and_adam(parameters, settings, shared)
    if settings.optimizer == "sgd":
        return [torch.optim.SGD(parameters, momentum=settings.momentum, **shared)]
    adam = torch.optim.AdamW if settings.optimizer == "adamw" else torch.optim.Adam
    return [adam(parameters, betas=(settings.momentum, 0.999), **shared)]


def _muon_and_adam(
    parameters: list[nn.Parameter], settings: Settings, shared: dict[str, Any]
) -> list[torch.optim.Optimizer]:
    """Muon for the hidden layers' weights. Adam takes the rest, at rates that follow `lr`."""
    matrices = [parameter for parameter in parameters if parameter.ndim > 1]
    vectors = [parameter for parameter in parameters if parameter.ndim <= 1]
    groups = [{"params": vectors, "lr": settings.lr / 11}]
    if matrices:
        head = matrices.pop()
        groups.append({"params": [head], "lr": 9 * settings.lr / head[0].numel()})
    adam = torch.optim.AdamW(groups, betas=(0.8, 0.95), **shared)
    return [Muon(matrices, settings.lr, settings.momentum), adam] if matrices else [adam]
