"""The jobs that use a network: training, evaluation and labelling collections."""

import shutil
from pathlib import Path

from sabal.records import trust
from sabal.planning import batching as resources
from sabal.runtime.job_files import JOBS, JobFiles
from sabal.files import read_sources, write_json
from sabal.runtime.jobs import Task
from sabal.records.folders import RESULTS
from sabal.planning.runs import PlannedRun
from sabal.planning.shards import Collection
from sabal.config.study import Study

_SHARDS_PER_JOB = 50


class ModelJobs:
    def __init__(self, study: Study, jobs: JobFiles, on_cluster: bool, cores: int, code_key: str) -> None:
        self._study, self._jobs, self._on_cluster, self._code_key = study, jobs, on_cluster, code_key
        self._cores = cores
        self._gpus = on_cluster and study.config.device != "cpu"

    def train(self, runs: list[PlannedRun]) -> list[str]:
        if self._on_cluster:
            batches = resources.cluster_batches(runs, self._gpus)
        else:
            has_gpu = self._study.config.device != "cpu" and bool(shutil.which("nvidia-smi"))
            batches = resources.local_batches(runs, has_gpu, self._cores)
        counts = (f" ({number:,} of {len(runs):,})" for number in range(1, len(runs) + 1))
        return [
            self._jobs.add(
                "train",
                [
                    self._train_task(run) | {"count": next(counts), "operations_alike": operations}
                    for run, operations in zip(batch.runs, resources.operations_alike(batch), strict=True)
                ],
                _memory_mb(batch.runs),
                gpu_for=[run.data.description for run in batch.runs if self._gpus],
                threads=batch.threads,
                at_once=batch.at_once,
            )
            for batch in batches
        ]

    def evaluate(self, runs: list[PlannedRun], after: list[str]) -> list[str]:
        if not runs:
            return []
        tasks = [
            _run_task(run, run.folder.evaluation_error) | {"key": run.evaluation_key, "is_trial": run.is_trial}
            for run in runs
        ]
        work = [(run, run.facts.val_images + (0 if run.fold else run.facts.test_images)) for run in runs]
        return [self._jobs.add("evaluate", tasks, _memory_mb(runs), after, self._gpu_for(work))]

    def predict(self, collection: Collection, after: list[str]) -> list[str]:
        missing = [shard for shard in collection.shards if not shard.exists()]
        step = _SHARDS_PER_JOB if self._on_cluster else len(missing) + 1
        jobs = []
        for start in range(0, len(missing), step):
            shards = missing[start : start + step]
            tasks = [self._predict_task(collection, shard, part) for part, shard in enumerate(shards, start + 1)]
            gpu_for = self._gpu_for([(collection.run, sum(len(collection.shards[shard]) for shard in shards))])
            jobs.append(self._jobs.add("predict", tasks, 8000, after, gpu_for, [collection.root, *collection.links]))
        return jobs

    def _gpu_for(self, work: list[tuple[PlannedRun, int]]) -> list[Path]:
        return [run.folder.model for run, _ in work] if self._gpus and resources.inference_wants_gpu(work) else []

    def _train_task(self, run: PlannedRun) -> Task:
        own_code = {role: code.snapshot(RESULTS / "code") for role, code in run.own_code.items()}
        if "model" in own_code:
            trust.remember(read_sources(own_code["model"]))
        return _run_task(run, run.folder.error) | {
            "identity": run.identity,
            "code": self._code_key,
            "own_code": own_code,
            "weights": run.weights.file if run.weights and run.weights.source else None,
            "features": self._study.cache / "features",
            "compiled": self._study.cache / "compiled",
            "checkpoint_seconds": self._study.config.checkpoint_seconds,
        }

    def _predict_task(self, collection: Collection, shard: Path, part: int) -> Task:
        files = JOBS / self._jobs.invocation / f"{shard.stem}.json"  # apart, since Snakemake reads a job's file often
        write_json(files, collection.shards[shard])
        return {
            "name": f"predict {collection.name}, part {part}",
            "error": shard.with_suffix(".error"),
            "run": collection.run.folder.path,
            "root": collection.root,
            "files": files,
            "shard": shard,
        }


def _run_task(run: PlannedRun, error: Path) -> Task:
    return {"name": run.name, "error": error, "run": run.folder.path, "data": run.data.path}


def _memory_mb(runs: list[PlannedRun]) -> int:
    return resources.memory_mb(max(run.facts.bytes for run in runs))
