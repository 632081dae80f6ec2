"""Turns what is missing from a plan into jobs. Only Snakemake's main process runs this."""

import os
import shutil
import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from sabal.cluster.image import Image
from sabal.cluster.site import require_cluster, require_torch
from sabal.control.changes import announce
from sabal.control.data_jobs import DataJobs
from sabal.control.job_files import JOBS, STATE, JobFiles
from sabal.control.model_jobs import ModelJobs
from sabal.control.retries import Retries
from sabal.errors import SabalError
from sabal.files import key_of, read_json, write_json
from sabal.locks import Busy, acquire
from sabal.study.code import Code
from sabal.study.folders import RESULTS, DataFolder
from sabal.study.plan import PlannedRun, plan_datasets, plan_runs
from sabal.study.shards import plan_collections
from sabal.study.study import Study


@dataclass(frozen=True)
class Ending:
    """What the rule `all` waits for, and the folder that it then publishes."""

    jobs: list[str]
    folder: Path


class Controller:
    def __init__(self, study: Study, dry_run: bool, on_cluster: bool, in_image: bool, cores: int) -> None:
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
        self._data = DataJobs(study, self.jobs, on_cluster)
        self._models = ModelJobs(study, self.jobs, on_cluster, cores, self.code.key)
        self.retries = Retries(on_cluster)

    @cached_property
    def preprocess_jobs(self) -> list[str]:
        """A job for each dataset that is not packed. No run can be named until these have finished."""
        missing = {planned.pointer: name for name, planned in self.datasets.items() if not planned.packed()}
        return [self._data.pack(name, self.datasets[name]) for name in missing.values()]

    @cached_property
    def weights_jobs(self) -> list[str]:
        """For runs that are still to be trained, so that a wrong name is found before any of them starts."""
        try:
            return self._data.fetch_weights([run for run in self._runs if not run.folder.model.exists()])
        except SabalError:
            return []  # `ending` reports it

    @cached_property
    def ending(self) -> Ending:
        """Plans training, evaluation and the report, once the data and the weights are there."""
        try:
            return self._plan_the_rest()
        except SabalError as mistake:
            folder = JOBS / self.jobs.invocation
            write_json(folder / "outcome.json", {"results": "", "files": [], "failures": [str(mistake)]})
            return Ending([], folder)

    @cached_property
    def _outcomes(self) -> dict[str, DataFolder | str]:
        return {name: self._data.packed(name, planned) for name, planned in self.datasets.items()}

    @cached_property
    def _packed(self) -> dict[str, DataFolder]:
        return {name: data for name, data in self._outcomes.items() if isinstance(data, DataFolder)}

    @cached_property
    def _runs(self) -> list[PlannedRun]:
        return plan_runs(self.study, self.code, self._packed)

    def _plan_the_rest(self) -> Ending:
        failures = [f"dataset {name}: {cause}" for name, cause in self._outcomes.items() if name not in self._packed]
        runs = []
        for run in self._runs:
            if not run.folder.model.exists() and (cause := self._data.weights_failure(run)):
                failures.append(f"{run.name}: {cause}")
            else:
                runs.append(run)
        collections = plan_collections(self.study, self.code, runs)
        print(announce(runs), file=sys.stderr, flush=True)
        if not self.dry_run:
            _link_curves(runs)

        evaluation = key_of(self.code.used_by("sabal.evaluation.run"))
        distinct = {run.folder: run for run in reversed(runs)}
        waiting = [run for run in reversed(distinct.values()) if not run.folder.read_evaluation(evaluation)]
        training = self._models.train([run for run in waiting if not run.folder.model.exists()])
        jobs = self._models.evaluate(waiting, evaluation, after=training)
        jobs += [job for collection in collections for job in self._models.predict(collection, after=training)]
        plan = {
            "config": self.study.document.path.name,
            "code": self.code.key,
            "evaluation": evaluation,
            "datasets": {name: str(data.path) for name, data in self._packed.items()},
            "runs": [
                {key: getattr(run, key) for key in ("name", "dataset", "experiment", "recipe", "seed")}
                | {"folder": str(run.folder.path)}
                for run in runs
            ],
            "collections": dict.fromkeys(self.study.config.predict)
            | {each.name: {"run": each.run.name, "shards": list(map(str, each.shards))} for each in collections},
            "failures": failures,
        }
        folder = RESULTS / "reports" / key_of(plan)
        if not jobs and _is_current(folder, runs):
            return Ending([], folder)
        task = {"name": "the report", "error": folder / "error.txt", "folder": folder, "plan": plan}
        return Ending([self.jobs.add("report", [task], mem_mb=4000, after=jobs)], folder)


def _is_current(report: Path, runs: list[PlannedRun]) -> bool:
    """Whether a report is whole, lists no failure and is newer than every score in it."""
    outcome = report / "outcome.json"
    if not outcome.exists() or not all((report / name).exists() for name in read_json(outcome)["files"]):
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
