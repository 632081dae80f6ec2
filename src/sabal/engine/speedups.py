"""Which speed-ups suit a piece of work on some hardware."""

from dataclasses import dataclass

from sabal.config.architectures import ARCHITECTURES, is_plain_arithmetic, seen_size
from sabal.config.cost import is_for_one_thread
from sabal.config.settings import Settings, is_own
from sabal.engine.hardware import Hardware
from sabal.records.speedups import Speedups

_AMPERE, _HOPPER = (8, 0), (9, 0)
_LEAST_STEPS_TO_TRACE = 1000
_LEAST_SIDE_FOR_BF16 = 32
# Estimates, which decide only whether compiling is tried. airbench's 0.36 PFLOPs in 3.8 s give the A100's rate.
_OPERATIONS_PER_SECOND = {_AMPERE: 9e13, _HOPPER: 1.8e14}
_SHARE_SAVED_BY_COMPILING = 0.25
_SECONDS_TO_COMPILE_BUILT_IN, _SECONDS_TO_COMPILE_OTHERS = 15, 60  # for each size of image


@dataclass(frozen=True)
class Workload:
    shape: list[int]  # height, width, channels
    steps: int
    ranks: int
    operations_alike: float  # of all the job's runs that would share this one's compiled kernels


def for_training(hardware: Hardware, settings: Settings, work: Workload) -> Speedups:
    on = settings.gpu_speedups
    can_be_laid_out = not is_own(settings.model)  # a user's `view` would fail on channels-last memory
    precision: str = settings.precision
    if precision == "native":
        may_halve = on if hardware.is_gpu else not _may_shrink_to_a_pixel(settings, work.shape)
        precision = _half_precision(hardware) if may_halve else "fp32"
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
    is_traceable = (
        is_steady and not settings.freeze and precision == "fp32" and work.ranks == 1 and not settings.compile
    )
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


def _half_precision(hardware: Hardware) -> str:
    """bf16 from the A100 on, fp16 on a V100, and none on a P100, which has no tensor cores."""
    if hardware.has_bf16:
        return "bf16"
    return "fp16" if hardware.capability >= (7, 0) else "fp32"


def _may_shrink_to_a_pixel(settings: Settings, shape: list[int]) -> bool:
    """On a map of one pixel, oneDNN's bf16 gradient of a strided depthwise convolution reads stray memory.

    sabal's own networks have no such layer. Others usually halve their input five times.
    """
    side = min(seen_size(settings.model, settings.size, shape)) * settings.start_size
    return settings.model not in ARCHITECTURES and side < _LEAST_SIDE_FOR_BF16


def _repays_compiling(hardware: Hardware, settings: Settings, work: Workload) -> bool:
    if hardware.capability < _AMPERE or settings.is_partly_frozen:  # Triton starts at the A100
        return False
    rate = _OPERATIONS_PER_SECOND[_HOPPER if hardware.capability >= _HOPPER else _AMPERE]
    saved = _SHARE_SAVED_BY_COMPILING * work.operations_alike / work.ranks / rate
    sizes = 3 if settings.start_size < 1 else 1
    each = _SECONDS_TO_COMPILE_BUILT_IN if settings.model in ARCHITECTURES else _SECONDS_TO_COMPILE_OTHERS
    return saved > sizes * each
