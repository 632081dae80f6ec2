"""What jobs ask for, and which runs share one. These are rough guesses; no result depends on them."""

import math
from collections import defaultdict
from dataclasses import dataclass

from sabal.config.architectures import is_plain_arithmetic
from sabal.config.cost import is_for_one_thread, operations_of_training, operations_per_image, operations_per_step
from sabal.planning.runs import PlannedRun

_BASE_MB = 6000  # torch with CUDA's libraries
_MOST_DATA_MB = 58_000
_SECONDS_PER_JOB = 600  # short runs are packed up to this, since each job queues and imports torch anew
_SECONDS_TO_START = 4
_MOST_CPU_INFERENCE_SECONDS = 300  # under this, a second wait for a GPU costs more than it saves
_SECONDS_PER_STEP = 0.001
_CPU_RATE, _GPU_RATE = 2e11, 2e13  # operations in a second
_THREADS = 8
_RUNS_AT_ONCE = 16
_MOST_SHARING_OPERATIONS, _MOST_SHARING_BYTES = 2e9, 2e8  # for a step, and for a dataset


@dataclass(frozen=True)
class Share:
    """The runs of one training job."""

    runs: list[PlannedRun]
    threads: int = _THREADS
    at_once: int = 1


def memory_mb(data_bytes: int, base_mb: int = _BASE_MB) -> int:
    """The data is in memory up to twice: the mapped file, and the rows taken from it."""
    return base_mb + min(math.ceil(2 * data_bytes / 1e6), _MOST_DATA_MB)


def cluster_shares(runs: list[PlannedRun], on_gpu: bool) -> list[Share]:
    """A job for each long run, and as few as will do for the short ones."""
    return [
        Share(part, _THREADS if on_gpu or not all(map(_uses_one_thread, part)) else 1, at_once)
        for at_once, alike in _by_runs_at_once(runs, on_gpu)
        for part in _packed(alike, on_gpu, _SECONDS_PER_JOB * math.sqrt(at_once))
    ]


def local_shares(runs: list[PlannedRun], on_gpu: bool, cores: int) -> list[Share]:
    """One job, except that runs which use one thread each are dealt out among the cores."""
    small = [run for run in runs if _uses_one_thread(run)]
    jobs = min(cores, len(small), int(sum(_training_seconds(run, False) for run in small) / _SECONDS_TO_START))
    if on_gpu or jobs < 2:
        return [Share(alike, at_once=at_once) for at_once, alike in _by_runs_at_once(runs, on_gpu)]
    large = [run for run in runs if not _uses_one_thread(run)]
    return [Share(small[start::jobs], threads=1) for start in range(jobs)] + ([Share(large)] if large else [])


def operations_alike(share: Share) -> list[float]:
    """For each run, those of the job's runs that would share its compiled kernels. Taking turns rules that out."""
    names = {
        "model",
        "model_args",
        "batch_size",
        "size",
        "head",
        "start_size",
        "precision",
        "freeze",
        "gpu_speedups",
        "compile",
    }
    kinds = [repr((run.settings.model_dump(include=names), run.facts.shape, run.facts.classes)) for run in share.runs]
    totals: dict[str, float] = defaultdict(float)
    for kind, run in zip(kinds, share.runs, strict=True):
        totals[kind] += _steps(run) * operations_per_step(run.settings, run.facts.shape)
    return [totals[kind] if share.at_once == 1 else 0 for kind in kinds]


def inference_wants_gpu(work: list[tuple[PlannedRun, int]]) -> bool:
    """For some runs, each with a number of images."""
    operations = 0.0
    for run, images in work:
        for settings in (each.settings for each in run.members or [run]):
            views = (4 if settings.average_flips else 1) * (3 if settings.average_shifts else 1)
            operations += images * views * operations_per_image(settings, run.facts.shape)
    return operations / _CPU_RATE > _MOST_CPU_INFERENCE_SECONDS


def _uses_one_thread(run: PlannedRun) -> bool:
    return is_for_one_thread(run.settings, run.facts.shape)


def _by_runs_at_once(runs: list[PlannedRun], on_gpu: bool) -> list[tuple[int, list[PlannedRun]]]:
    groups: dict[int, list[PlannedRun]] = {}
    for run in runs:
        groups.setdefault(_RUNS_AT_ONCE if on_gpu and _can_take_turns(run) else 1, []).append(run)
    return list(groups.items())


def _can_take_turns(run: PlannedRun) -> bool:
    """A run that leaves most of a card idle, and draws nothing from the generators that runs would share."""
    settings = run.settings
    return (
        settings.gpu_speedups
        and is_plain_arithmetic(settings)
        and not (settings.compile or settings.has_own_code)
        and not settings.model_args.get("output_dropout")
        and operations_per_step(settings, run.facts.shape) < _MOST_SHARING_OPERATIONS
        and run.facts.bytes < _MOST_SHARING_BYTES
    )


def _packed(runs: list[PlannedRun], on_gpu: bool, most_seconds: float) -> list[list[PlannedRun]]:
    packed: list[list[PlannedRun]] = []
    seconds = math.inf
    for run in runs:
        cost = _training_seconds(run, on_gpu)
        if seconds + cost > most_seconds:
            packed.append([])
            seconds = 0
        packed[-1].append(run)
        seconds += cost
    return packed


def _training_seconds(run: PlannedRun, on_gpu: bool) -> float:
    operations = operations_of_training(run.settings, run.facts.shape, run.facts.train_images, run.facts.val_images)
    return 0.3 + _steps(run) * _SECONDS_PER_STEP + operations / (_GPU_RATE if on_gpu else _CPU_RATE)


def _steps(run: PlannedRun) -> float:
    return (run.settings.epochs or 1) * run.facts.train_images / (run.settings.batch_size or 1)
