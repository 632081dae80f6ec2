"""Dealing a plan's work out to jobs, and what each job asks for."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path

from sabal.config.catalogue import CATALOGUE
from sabal.planning import estimates
from sabal.planning.plan import Plan
from sabal.planning.runs import PlannedRun
from sabal.records.work import AfterTraining, FindLookAlikes, PrepareNetwork, Preprocess, Report, Train, Work

_SHARDS_PER_JOB = 50


@dataclass(frozen=True)
class Site:
    on_cluster: bool = False
    has_gpus: bool = False
    cores: int = 1  # of this machine


@dataclass(frozen=True)
class Batch:
    """The work of one job."""

    work: Sequence[Work]
    mem_mb: int
    threads: int | None = None  # where the rule does not fix them
    at_once: int = 1
    gpu_for: list[Path] = field(default_factory=list)  # it asks for a GPU if one of these exists when it is submitted
    reads: list[Path] = field(default_factory=list)  # besides what its work names


def batches(plan: Plan, site: Site) -> Iterator[Batch]:
    """Each after those that it needs."""
    for work in plan.work:
        if isinstance(work, Preprocess):
            built_in = CATALOGUE.get(work.packing.built_in or "")
            memory = estimates.memory_mb(3 * sum(part.size for part in built_in.parts), 1000) if built_in else 16_000
            yield Batch([work], memory, threads=4 if built_in else 16)
        elif work.stage == "download" and not isinstance(work, PrepareNetwork):
            yield Batch([work], 1000)
    if networks := [work for work in plan.work if isinstance(work, PrepareNetwork)]:
        yield Batch(networks, 8000)
    known = [run for each in plan.experiments for run in (*each.first_runs, *each.refits)]
    runs = {run.key: run for run in reversed(plan.runs)}
    yield from _training({work.key: work for work in plan.work if isinstance(work, Train)}, runs, site)
    if later := [work for work in plan.work if isinstance(work, AfterTraining)]:
        by_folder = {run.folder.path: run for run in known}
        own = [by_folder[work.run] for work in later]
        images = [(run, _images_of(work, run)) for work, run in zip(later, own, strict=True)]
        yield Batch(later, _memory_mb(own), gpu_for=_gpu_for(images, site))
    yield from _predicting(plan, site)
    yield from (Batch([work], 4000) for work in plan.work if isinstance(work, Report))


def _training(work: dict[str, Train], runs: dict[str, PlannedRun], site: Site) -> Iterator[Batch]:
    own, numbers = [runs[key] for key in work], count(1)
    if site.on_cluster:
        shares = estimates.cluster_shares(own, site.has_gpus)
    else:
        shares = estimates.local_shares(own, site.has_gpus, site.cores)
    for share in shares:
        counted = [
            replace(work[run.key], operations_alike=operations, count=f" ({next(numbers):,} of {len(work):,})")
            for run, operations in zip(share.runs, estimates.operations_alike(share), strict=True)
        ]
        gpu_for = [run.of.data.folder.seal for run in share.runs if site.on_cluster and site.has_gpus]
        yield Batch(counted, _memory_mb(share.runs), share.threads, share.at_once, gpu_for)


def _images_of(work: AfterTraining, run: PlannedRun) -> int:
    """That a network must look at. An external set is taken to be as large as the test set."""
    facts = run.facts
    if isinstance(work, FindLookAlikes):
        return facts.test_images + (0 if run.settings.freeze else facts.train_images)
    return facts.val_images + run.finishing.is_final * facts.test_images


def _predicting(plan: Plan, site: Site) -> Iterator[Batch]:
    waiting = {work.key for work in plan.work}
    for collection in plan.collections:
        shards = [work for work in collection.work if work.key in waiting]
        waiting -= {work.key for work in shards}  # two entries may name one folder
        step = _SHARDS_PER_JOB if site.on_cluster else len(shards) + 1
        for start in range(0, len(shards), step):
            some = shards[start : start + step]
            images = [(collection.run, sum(len(work.files) for work in some))] if collection.run else []
            yield Batch(some, 8000, gpu_for=_gpu_for(images, site), reads=collection.links)


def _gpu_for(images: list[tuple[PlannedRun, int]], site: Site) -> list[Path]:
    is_worth_it = site.on_cluster and site.has_gpus and estimates.inference_wants_gpu(images)
    return [each.trained_in.trained for run, _ in images for each in run.members or [run]] if is_worth_it else []


def _memory_mb(runs: list[PlannedRun]) -> int:
    return estimates.memory_mb(max(run.facts.bytes for run in runs))
