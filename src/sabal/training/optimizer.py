"""A recipe's update rules, learning-rate schedule and loss scaling, behind the usual three calls."""

import math
from collections.abc import Iterable

import torch
from torch import Tensor, nn

from sabal.config.settings import Settings
from sabal.engine.engine import Engine
from sabal.training.rates import by_rate
from sabal.training.updates import SGD, Adam, Muon, Update

_FIRST_LOSS_SCALE = 2.0**13
_STEPS_TO_DOUBLE_SCALE = 2000


class Optimizer:
    def __init__(
        self,
        parameters: Iterable[nn.Parameter],
        settings: Settings,
        total_steps: int,
        engine: Engine,
        head_share: float = 1,
    ) -> None:
        self._parameters = [parameter for parameter in parameters if parameter.requires_grad]
        self.updates = _updates(self._parameters, settings, engine, head_share)
        self.total_steps, self._settings, self._ranks = total_steps, settings, engine.ranks
        self._factor = 1.0
        # Small gradients underflow in fp16 unless the loss is scaled up first.
        self._is_scaled = engine.speedups.precision == "fp16"
        self._scale = torch.full((), _FIRST_LOSS_SCALE, device=engine.device)
        self._steps_at_scale = torch.zeros((), device=engine.device)

    def follow_schedule(self, step: int) -> None:
        factor = rate_factor(self._settings, step, self.total_steps)
        if factor != self._factor:
            self._factor = factor
            for update in self.updates:
                update.set_rate(factor)

    def zero_grad(self) -> None:
        for parameter in self._parameters:
            parameter.grad = None

    def backward(self, loss: Tensor) -> None:
        loss = self._ranks.weighted(loss)
        (loss * self._scale if self._is_scaled else loss).backward()

    @torch.no_grad()
    def step(self) -> None:
        overflowed = self._unscale() if self._is_scaled else None
        for update in self.updates:
            update.apply(overflowed)

    @property
    def kept_overflowing(self) -> bool:
        """Whether even unscaled gradients were too large for fp16, so that steps were skipped in vain."""
        return self._scale.item() < 1

    def memory(self) -> list[Tensor]:
        moments = [moment for update in self.updates for own in update.moments for moment in own]
        return [self._scale, self._steps_at_scale, *moments]

    def state_dict(self) -> list[Tensor]:
        return self.memory()

    def load_state_dict(self, state: list[Tensor]) -> None:
        for tensor, saved in zip(self.memory(), state, strict=True):
            tensor.copy_(saved)

    def _unscale(self) -> Tensor:
        """Returns 1 if the step must be skipped. This is GradScaler's rule, with no waiting for the card."""
        gradients = [parameter.grad.div_(self._scale) for parameter in self._parameters if parameter.grad is not None]
        overflowed = ~nn.utils.get_total_norm(gradients).isfinite()
        doubles = self._steps_at_scale.add_(1) >= _STEPS_TO_DOUBLE_SCALE
        self._scale.mul_(torch.where(overflowed, 0.5, 1.0 + doubles))
        self._steps_at_scale.masked_fill_(overflowed | doubles, 0)
        return overflowed.float()


def rate_factor(settings: Settings, step: int, total_steps: int) -> float:
    """The share of the peak rate at a step: a linear rise, then the schedule's fall towards zero."""
    rising = int(settings.warmup * total_steps)
    if step < rising:
        return (step + 1) / (rising + 1)
    fallen = (step - rising) / (total_steps - rising)
    if settings.schedule == "linear":
        return 1 - fallen
    return (1 + math.cos(math.pi * fallen)) / 2 if settings.schedule == "cosine" else 1.0


def _updates(parameters: list[nn.Parameter], settings: Settings, engine: Engine, head_share: float) -> list[Update]:
    lr, momentum, decay = settings.lr, settings.momentum, settings.weight_decay
    if settings.optimizer == "ridge":  # which has been solved by now
        return []
    if settings.optimizer == "sgd":
        return [SGD(part, rate, engine, momentum, decay) for rate, part in by_rate(parameters, settings).items()]
    if settings.optimizer.startswith("adam"):
        decoupled, parts = settings.optimizer == "adamw", by_rate(parameters, settings).items()
        return [Adam(part, rate, engine, (momentum, 0.999), decay, decoupled) for rate, part in parts]

    # Muon takes the hidden layers' weights. Adam or SGD takes the rest, at rates that follow `lr`.
    matrices = [parameter for parameter in parameters if parameter.ndim > 1]
    vectors = [parameter for parameter in parameters if parameter.ndim <= 1]
    hidden, head = matrices[:-1], matrices[-1:]
    muon = Muon(hidden, lr, engine, momentum)
    if settings.optimizer == "muon":
        rates = [(vectors, lr / 11), *((head, 9 * lr / weights[0].numel()) for weights in head)]
        return [muon, *(Adam(part, rate, engine, (0.8, 0.95), decay, decoupled=True) for part, rate in rates)]
    # airbench's rates at its 256 features. The head of `strong` divides every gradient by their number.
    scale = lr * head[0].shape[1] / 256
    rates = [(vectors, 300 * scale), (head, 3700 * scale * head_share)]
    return [muon, *(SGD(part, rate, engine, 0.85, decay / rate, nesterov=True) for part, rate in rates)]
