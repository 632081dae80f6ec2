"""What jobs ask for, and which runs share one. These are rough guesses; no result depends on them."""

import math

from sabal.study.architectures import ARCHITECTURES
from sabal.study.plan import PlannedRun

_BASE_MB = 6000  # torch with CUDA's libraries
_MOST_DATA_MB = 58_000
_SECONDS_PER_JOB = 600  # short runs are packed up to this, since each job queues and imports torch anew
_MOST_CPU_INFERENCE_SECONDS = 300  # under this, a second wait for a GPU costs more than it saves
_CPU_SLOWDOWN = 100


def memory_mb(data_bytes: int, base_mb: int = _BASE_MB) -> int:
    """The data is in memory up to twice: the mapped file, and the rows taken from it."""
    return base_mb + min(math.ceil(2 * data_bytes / 1e6), _MOST_DATA_MB)


def batches(runs: list[PlannedRun], on_gpu: bool) -> list[list[PlannedRun]]:
    packed: list[list[PlannedRun]] = []
    seconds = math.inf
    for run in runs:
        settings = run.identity["settings"]
        images = settings["epochs"] * run.facts.train_images
        cost = 1 + 0.002 * images / settings["batch_size"] + 3 * _forward_seconds(run, images, on_gpu)
        if seconds + cost > _SECONDS_PER_JOB:
            packed.append([])
            seconds = 0
        packed[-1].append(run)
        seconds += cost
    return packed


def inference_wants_gpu(work: list[tuple[PlannedRun, int]]) -> bool:
    """For some runs, each with a number of images."""
    seconds = (
        _forward_seconds(run, images, False) * (4 if run.identity["settings"]["average_flips"] else 1)
        for run, images in work
    )
    return sum(seconds) > _MOST_CPU_INFERENCE_SECONDS


def _forward_seconds(run: PlannedRun, images: float, on_gpu: bool) -> float:
    per_pixel = 1e-9 if run.identity["settings"]["model"] in ARCHITECTURES else 1e-8
    return images * math.prod(run.facts.shape[:2]) * per_pixel * (1 if on_gpu else _CPU_SLOWDOWN)
