"""Which speed-ups suit a piece of work on some hardware, and which to do without after an error."""

import re
from dataclasses import dataclass, field, replace

import torch

from sabal.engine.hardware import Hardware
from sabal.errors import Diverged
from sabal.config.architectures import ARCHITECTURES, is_plain_arithmetic
from sabal.config.cost import is_for_one_thread
from sabal.config.settings import Settings, is_own

_AMPERE, _HOPPER = (8, 0), (9, 0)
_LEAST_STEPS_TO_TRACE = 1000
# Estimates, which decide only whether compiling is tried. airbench's 0.36 PFLOPs in 3.8 s give the A100's rate.
_OPERATIONS_PER_SECOND = {_AMPERE: 9e13, _HOPPER: 1.8e14}
_SHARE_SAVED_BY_COMPILING = 0.25
_SECONDS_TO_COMPILE_BUILT_IN, _SECONDS_TO_COMPILE_OTHERS = 15, 60  # for each size of image


@dataclass(frozen=True)
class Speedups:
    on: bool  # the setting gpu_speedups; those that suit a processor do not depend on it
    precision: str = "fp32"
    tf32: bool = False
    channels_last: bool = False
    fused_optimizer: bool = False
    graphs: bool = False  # on a processor, traces
    compiled: bool = False
    one_thread: bool = False
    onednn: bool = True
    strictly_repeatable: bool = True  # a kernel whose sums have no fixed order is an error, or is replaced
    dropped: list[str] = field(default_factory=list)  # what was chosen and then failed, and why


@dataclass(frozen=True)
class Workload:
    shape: list[int]  # height, width, channels
    steps: int
    ranks: int
    operations_alike: float  # of all the job's runs that would share this one's compiled kernels


class Unusable(Exception):
    """Capture or compilation failed, or gave a wrong answer."""

    def __init__(self, speedup: str, reason: str, spoils_process: bool = False) -> None:
        super().__init__(reason)
        self.speedup, self.spoils_process = speedup, spoils_process


def for_training(hardware: Hardware, settings: Settings, work: Workload) -> Speedups:
    on = settings.gpu_speedups
    can_be_laid_out = not is_own(settings.model)  # a user's `view` would fail on channels-last memory
    precision: str = settings.precision
    if precision == "native":
        precision = _half_precision(hardware) if on or not hardware.is_gpu else "fp32"
    if hardware.is_gpu:
        by_default = on and _repays_compiling(hardware, settings, work)
        return Speedups(
            on,
            precision,
            tf32=on and hardware.capability >= _AMPERE,
            channels_last=on and can_be_laid_out,
            fused_optimizer=on,
            graphs=on and work.ranks == 1,
            compiled=by_default if settings.compile is None else settings.compile,
        )
    one_thread = is_for_one_thread(settings, work.shape)
    onednn = not (one_thread and precision == "fp32")  # it takes longer to set a tiny convolution up than to do it
    # A trace fixes the rate. Unlike a card, it would also not notice that someone's code reads a tensor's values.
    is_steady = settings.schedule == "constant" and not settings.warmup and is_plain_arithmetic(settings)
    is_traceable = is_steady and precision == "fp32" and work.ranks == 1 and not settings.compile
    return Speedups(
        on,
        precision,
        channels_last=onednn and can_be_laid_out,
        fused_optimizer=True,
        graphs=is_traceable and work.steps >= _LEAST_STEPS_TO_TRACE,
        compiled=bool(settings.compile),
        one_thread=one_thread,
        onednn=onednn,
    )


def for_scoring(hardware: Hardware, on: bool, has_own_code: bool) -> Speedups:
    """A processor always scores in fp32, so that every laptop gives a model's answers alike."""
    is_tuned = hardware.is_gpu and on
    return Speedups(
        on,
        _half_precision(hardware) if is_tuned else "fp32",
        tf32=is_tuned and hardware.capability >= _AMPERE,
        channels_last=(is_tuned or hardware.device == "cpu") and not has_own_code,
        strictly_repeatable=False,
    )


def after_error(speedups: Speedups, error: Exception) -> Speedups | None:
    """Those with which to try again, if one of them may have been the cause."""
    reason = str(error).strip().partition("\n")[0]

    def noted(fewer: Speedups, text: str) -> Speedups:
        return replace(fewer, dropped=[*speedups.dropped, text])

    if isinstance(error, Unusable) and error.speedup == "compiled":
        return noted(replace(speedups, compiled=False), f"going on without compiling, since {reason}")
    if isinstance(error, Unusable):
        return noted(replace(speedups, graphs=False), f"going on without graphs, since {reason}")
    if isinstance(error, torch.OutOfMemoryError) and speedups.graphs:
        return noted(replace(speedups, graphs=False), "going on without graphs, since the card has no room for them")
    if isinstance(error, Diverged) and speedups.precision == "fp16":  # bf16 has the range of fp32
        return noted(replace(speedups, precision="fp32"), "starting again in fp32, since fp16 overflowed")
    if speedups.precision != "fp32" and re.search(r"(?i)\b(half|b?float16)\b|unsafe to autocast", reason):
        text = f"starting again in fp32, since {speedups.precision} failed: {reason}"
        return noted(replace(speedups, precision="fp32"), text)
    kernel, is_unrepeatable, _ = reason.partition(" does not have a deterministic implementation")
    if is_unrepeatable and speedups.strictly_repeatable:
        text = f"it will not repeat or resume bit for bit, since torch has no repeatable {kernel}"
        return noted(replace(speedups, strictly_repeatable=False), text)
    return None


def _half_precision(hardware: Hardware) -> str:
    """bf16 from the A100 on, fp16 on a V100, and none on a P100, which has no tensor cores."""
    if hardware.has_bf16:
        return "bf16"
    return "fp16" if hardware.capability >= (7, 0) else "fp32"


def _repays_compiling(hardware: Hardware, settings: Settings, work: Workload) -> bool:
    if hardware.capability < _AMPERE or settings.freeze:  # Triton starts at the A100
        return False
    rate = _OPERATIONS_PER_SECOND[_HOPPER if hardware.capability >= _HOPPER else _AMPERE]
    saved = _SHARE_SAVED_BY_COMPILING * work.operations_alike / work.ranks / rate
    sizes = 3 if settings.start_size < 1 else 1
    each = _SECONDS_TO_COMPILE_BUILT_IN if settings.model in ARCHITECTURES else _SECONDS_TO_COMPILE_OTHERS
    return saved > sizes * each
