"""torch.compile, for the runs that are long enough to repay it."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import nn

from sabal.models.devices import Device
from sabal.study.cost import operations_per_step
from sabal.study.settings import Settings

_LEAST_OPERATIONS = 2e16  # a guess: some minutes of a recent card, against up to a minute of compiling


def wants_compiling(settings: Settings, shape: Sequence[int], steps: int, device: Device) -> bool:
    if settings.compile is not None:
        return settings.compile
    is_able = device.is_tuned_gpu and torch.cuda.get_device_capability() >= (8, 0) and bool(shutil.which("gcc"))
    return is_able and not settings.freeze and steps * operations_per_step(settings, shape) > _LEAST_OPERATIONS


def compiled(network: nn.Module, cache: Path) -> nn.Module:
    """Any part that torch cannot compile runs as it is."""
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(cache.absolute())
    os.environ["TRITON_CACHE_DIR"] = str(cache.absolute() / "triton")
    torch._dynamo.reset()  # so that an earlier run of the job has no say
    torch._dynamo.config.suppress_errors = True
    return torch.compile(network, dynamic=False)  # type: ignore[return-value]
