"""Comparing a compiled or recorded step with a plain one, from the same state, before it is trusted."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor, nn

from sabal.engine.fallbacks import Unusable
from sabal.engine.randomness import random_state, restore_random_state
from sabal.engine.ranks import Step
from sabal.errors import OWN_CODE_FOLDER

Batch = tuple[Tensor, Tensor]
Forward = Callable[[Tensor], Tensor]
# A compiled step may differ from a plain one by this share, and by this many times what half precision changes.
_LEAST_TOLERANCE, _TIMES_ROUNDING = 0.02, 3


class Optimizer(Protocol):
    total_steps: int

    def follow_schedule(self, step: int) -> None: ...

    def memory(self) -> list[Tensor]: ...


@dataclass(frozen=True)
class Trainee:
    """What a step changes, and how to make one from a form of the network and of the criterion."""

    network: nn.Module
    criterion: nn.Module
    optimizer: Optimizer
    make_step: Callable[[Forward, nn.Module], Step]

    def parameters(self) -> list[Tensor]:
        return [*self.network.parameters(), *self.criterion.parameters()]

    def buffers(self) -> list[Tensor]:
        return [*self.network.buffers(), *self.criterion.buffers()]

    def tensors(self) -> list[Tensor]:
        return [*self.parameters(), *self.buffers(), *self.optimizer.memory()]


class Snapshot:
    def __init__(self, trainee: Trainee, device: str) -> None:
        self._trainee, self._device = trainee, device
        self._values = [tensor.detach().clone() for tensor in trainee.tensors()]
        self._random = random_state(device)

    @torch.no_grad()
    def restore(self) -> None:
        """In place, since a graph knows tensors by their addresses."""
        for tensor, value in zip(self._trainee.tensors(), self._values, strict=True):
            tensor.copy_(value)
        restore_random_state(self._random, self._device)


class Rehearsal:
    """Of one size of batch. A step is prepared on the first batch and judged on the second, at another rate."""

    def __init__(self, trainee: Trainee, device: str, plain: Step, first: Batch, second: Batch) -> None:
        self._trainee, self._plain, self._first, self._second = trainee, plain, first, second
        trainee.optimizer.follow_schedule(0)
        plain(*first)  # past a head of zeros, which would give most layers no gradient, and past lazy set-up
        self._start = Snapshot(trainee, device)
        before, drawn = _python_state(trainee), random_state("cpu")
        plain(*first)
        after = _python_state(trainee)
        self._changed = [name for name in after if name not in before or not after[name].is_same(before[name])]
        generators = ("python", "numpy") if device == "cpu" else ("python", "numpy", "cpu")
        now = random_state("cpu")
        self._draws_on_host = any(not _is_equal(drawn[name], now[name]) for name in generators)

    def check_compiled(self, compiled: Step, in_fp32: Step) -> None:
        """Its sums have another order, so it is held to what rounding can explain."""
        self._require_no_python_state("compiled")
        expected = self._measures(self._plain)
        with _blaming("compiled"):
            exact, found = self._measures(in_fp32), self._measures(compiled)
        for name, value in expected.items():
            allowed = _LEAST_TOLERANCE * value.norm() + _TIMES_ROUNDING * (value - exact[name]).norm()
            if not (found[name] - value).norm() <= allowed:
                raise Unusable("compiled", f"the compiled step gave other {name} than the plain one")

    def recorded(self, step: Step, record: Callable[[Step, Tensor, Tensor], Step]) -> Step:
        """A replay is the same kernels in the same order, so it must give the same bits."""
        self._require_no_python_state("graphs")
        if self._draws_on_host:
            raise Unusable("graphs", "each step draws random numbers on the processor, which a graph would freeze")
        expected = self._state_after(step)
        with _blaming("graphs"):
            self._trainee.optimizer.follow_schedule(0)
            replay = record(step, *self._first)
            found = self._state_after(replay)
        if not all(map(_is_equal, expected, found)):
            raise Unusable("graphs", "the replayed step gave other weights than the plain one")
        return replay

    def _require_no_python_state(self, speedup: str) -> None:
        if self._changed:
            raise Unusable(speedup, f"each step changes {self._changed[0]} in Python")

    def _judged(self, step: Step) -> Tensor:
        self._start.restore()
        self._trainee.optimizer.follow_schedule(self._trainee.optimizer.total_steps // 2)
        return step(*self._second).clone()

    def _state_after(self, step: Step) -> list[Tensor]:
        return [self._judged(step), *(tensor.detach().clone() for tensor in self._trainee.tensors())]

    def _measures(self, step: Step) -> dict[str, Tensor]:
        """Not the new weights, since Adam turns the least difference in a tiny gradient into a whole step."""
        loss, trainee = self._judged(step)[:1], self._trainee
        gradients = [torch.zeros_like(each) if each.grad is None else each.grad for each in trainee.parameters()]
        averages = [each for each in trainee.buffers() if each.is_floating_point()]
        parts = {"losses": [loss], "gradients": gradients, "running averages": averages}
        return {name: torch.cat([each.detach().flatten() for each in part]) for name, part in parts.items() if part}


@contextmanager
def _blaming(speedup: str) -> Iterator[None]:
    try:
        yield
    except Unusable:
        raise
    except Exception as error:  # the plain step has just worked, and compilers raise every kind
        raise Unusable(speedup, f"it failed: {error}", spoils_process="CUDA error" in str(error)) from None


@dataclass(frozen=True)
class _Seen:
    value: object
    items: list[object]

    def is_same(self, other: "_Seen") -> bool:
        return self.value is other.value and list(map(id, self.items)) == list(map(id, other.items))


def _python_state(trainee: Trainee) -> dict[str, _Seen]:
    """The layers' attributes, and the variables of a user's files and classes. A replay would update none."""
    layers = [*trainee.network.modules(), *trainee.criterion.modules()]
    owners: dict[str, object] = {f"{type(layer).__name__} (layer {n})": layer for n, layer in enumerate(layers)}
    for module in list(sys.modules.values()):
        if OWN_CODE_FOLDER in str(getattr(module, "__spec__", None)):
            name = str(module.__file__).rpartition("/")[2]
            owners |= {name: module} | {key: each for key, each in vars(module).items() if isinstance(each, type)}
    return {
        f"{name} of {owner}": _Seen(value, _items(value))
        for owner, each in owners.items()
        for name, value in vars(each).items()
        if not name.startswith("__")
    }


def _items(value: object) -> list[object]:
    if isinstance(value, dict):
        return list(value.values())
    return list(value) if isinstance(value, list | set) else []


def _is_equal(one: object, other: object) -> bool:
    if isinstance(one, Tensor) and isinstance(other, Tensor):
        return torch.equal(one, other) or torch.allclose(one, other, rtol=0, atol=0, equal_nan=True)
    return one == other
