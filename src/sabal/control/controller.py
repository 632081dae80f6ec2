"""Turns what is missing from a plan into jobs. Only Snakemake's main process runs this."""

import os
import shutil
import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from sabal.cluster import resources
from sabal.cluster.image import Image
from sabal.cluster.site import require_cluster, require_torch
from sabal.control.changes import announce
from sabal.control.job_files import JOBS, STATE, JobFiles
from sabal.control.retries import Retries
from sabal.errors import SabalError
from sabal.files import key_of, read_json, wait_for, write_json
from sabal.jobs import Task
from sabal.locks import Busy, acquire
from sabal.study.catalogue import CATALOGUE
from sabal.study.code import PROJECT, Code
from sabal.study.folders import DataFolder
from sabal.study.plan import RESULTS, PlannedDataset, PlannedRun, plan_datasets, plan_runs
from sabal.study.study import Study


@dataclass(frozen=True)
class Ending:
    """What the rule `all` waits for, and the folder that it then publishes."""

    jobs: list[str]
    folder: Path


class Controller:
    def __init__(self, study: Study, dry_run: bool, on_cluster: bool, in_image: bool) -> None:
        self.study, self.dry_run, self.on_cluster = study, dry_run, on_cluster
        if not dry_run:
            try:
                self._lock = acquire(STATE / "controller.lock")
            except Busy as holder:
                raise SabalError(f"This study is already being run by {holder}. Wait for it, or stop it.") from None
        if on_cluster and in_image:
            require_cluster(dry_run)
        elif not (in_image or dry_run):
            require_torch()
        self.code = Code()
        self.datasets = plan_datasets(study, self.code)
        image = Image.of(study, self.code) if in_image else None
        self.jobs = JobFiles(self.code.snapshot(RESULTS / "code"), study.cache, study.config.device, image)
        self.retries = Retries(on_cluster)

    @cached_property
    def preprocess_jobs(self) -> list[str]:
        """A job for each dataset that is not packed. No run can be named until these have finished."""
        missing = {planned.pointer: name for name, planned in self.datasets.items() if not planned.packed()}
        sources = dict.fromkeys(self.datasets[name].preparation["source"] for name in missing.values())
        downloads = {source: self._download(source) for source in sources}
        jobs = []
        for name in missing.values():
            planned = self.datasets[name]
            source = planned.preparation["source"]
            task = {
                "name": f"dataset {name}",
                "error": self.jobs.error_file(planned.pointer.stem),
                "preparation": planned.preparation,
                "downloads": self.study.cache / "downloads" / source,
                "pointer": planned.pointer,
                "parent": self.study.cache / "data",
            }
            memory = resources.memory_mb(3 * sum(part.size for part in CATALOGUE[source].parts), base_mb=1000)
            jobs.append(self.jobs.add("preprocess", [task], memory, after=[downloads[source]]))
        return jobs

    @cached_property
    def ending(self) -> Ending:
        """Plans training, evaluation and the report, once the datasets are packed."""
        outcomes = {name: self._outcome(planned) for name, planned in self.datasets.items()}
        packed = {name: data for name, data in outcomes.items() if isinstance(data, DataFolder)}
        try:
            runs = plan_runs(self.study, self.code, packed)
        except SabalError as mistake:
            folder = JOBS / self.jobs.invocation
            write_json(folder / "outcome.json", {"results": "", "failures": [str(mistake)]})
            return Ending([], folder)
        print(announce(runs), file=sys.stderr, flush=True)
        if not self.dry_run:
            _link_curves(runs)

        evaluation = key_of(self.code.used_by("sabal.evaluation.run"))
        jobs = self._train_and_evaluate(runs, evaluation)
        plan = {
            "config": self.study.document.path.name,
            "code": self.code.key,
            "evaluation": evaluation,
            "datasets": {name: str(data.path) for name, data in packed.items()},
            "runs": [
                {key: getattr(run, key) for key in ("name", "dataset", "experiment", "recipe", "seed")}
                | {"folder": str(run.folder.path)}
                for run in runs
            ],
            "failures": [f"dataset {name}: {cause}" for name, cause in outcomes.items() if name not in packed],
        }
        folder = RESULTS / "reports" / key_of(plan)
        if not jobs and _is_current(folder, runs):
            return Ending([], folder)
        task = {"name": "the report", "error": folder / "error.txt", "folder": folder, "plan": plan}
        return Ending([self.jobs.add("report", [task], mem_mb=4000, after=jobs)], folder)

    def _train_and_evaluate(self, runs: list[PlannedRun], evaluation: str) -> list[str]:
        distinct = {run.folder: run for run in reversed(runs)}
        waiting = [run for run in reversed(distinct.values()) if not run.folder.read_evaluation(evaluation)]
        untrained = [run for run in waiting if not run.folder.model.exists()]
        gpus = self.on_cluster and self.study.config.device != "cpu"
        training = [
            self.jobs.add(
                "train",
                [self._train_task(run) for run in batch],
                _memory_mb(batch),
                gpu_for=[run.data.description for run in batch if gpus],
            )
            for batch in (resources.batches(untrained, gpus) if self.on_cluster else [untrained])
            if batch
        ]
        if not waiting:
            return []
        tasks = [_run_task(run, run.folder.evaluation_error) | {"key": evaluation} for run in waiting]
        models = [run.folder.model for run in waiting] if gpus and resources.evaluation_wants_gpu(waiting) else []
        return [self.jobs.add("evaluate", tasks, _memory_mb(waiting), after=training, gpu_for=models)]

    def _train_task(self, run: PlannedRun) -> Task:
        return _run_task(run, run.folder.error) | {
            "identity": run.identity,
            "code": self.code.key,
            "checkpoint_seconds": self.study.config.checkpoint_seconds,
        }

    def _download(self, source: str) -> str:
        hosts = list(CATALOGUE[source].hosts)
        if not hosts:
            hosts = [str(PROJECT / "sample" / source)]
        elif self.study.config.mirror:
            hosts = [f"{self.study.locate(self.study.config.mirror).rstrip('/')}/{source}"]
        task = {
            "name": f"download of {source}",
            "error": self.jobs.error_file(source),
            "source": source,
            "hosts": hosts,
            "folder": self.study.cache / "downloads" / source,
        }
        files = [Path(host, name) for host in hosts if "://" not in host for name in ("", *CATALOGUE[source].files)]
        return self.jobs.add("download", [task], mem_mb=1000, reads=files)

    def _outcome(self, dataset: PlannedDataset) -> DataFolder | str:
        """The packed data, or why there is none."""
        errors = [self.jobs.error_file(subject) for subject in (dataset.preparation["source"], dataset.pointer.stem)]
        if self.on_cluster:
            wait_for(lambda: dataset.packed() or errors[-1].exists())
        lost = "it could not be packed, or its files were deleted meanwhile; see results/logs, and run again"
        return dataset.packed() or next((file.read_text("utf-8") for file in errors if file.exists()), lost)


def _run_task(run: PlannedRun, error: Path) -> Task:
    return {"name": run.name, "error": error, "run": run.folder.path, "data": run.data.path}


def _memory_mb(runs: list[PlannedRun]) -> int:
    return resources.memory_mb(max(run.facts.bytes for run in runs))


def _is_current(report: Path, runs: list[PlannedRun]) -> bool:
    """Whether a report is whole, lists no failure and is newer than every score in it."""
    outcome = report / "outcome.json"
    if not all(file.exists() for file in (outcome, report / "report.html", report / "summary.csv")):
        return False
    built = outcome.stat().st_mtime
    return not read_json(outcome)["failures"] and all(run.folder.evaluation.stat().st_mtime <= built for run in runs)


def _link_curves(runs: list[PlannedRun]) -> None:
    """Made before training, so that TensorBoard shows curves as they grow."""
    root = RESULTS / "tensorboard"
    shutil.rmtree(root, ignore_errors=True)
    for run in runs:
        link = root / run.name
        link.parent.mkdir(parents=True, exist_ok=True)
        link.unlink(missing_ok=True)  # two names may differ only in case
        link.symlink_to(os.path.relpath(run.folder.tensorboard, link.parent), target_is_directory=True)
