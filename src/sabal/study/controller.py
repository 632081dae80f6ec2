"""Turns what is missing from a plan into job files. Only Snakemake's main process runs this.

A job's only declared output is a receipt with a name that no other invocation uses. Snakemake therefore
never deletes a result, and what is cached is decided here, by looking at the results themselves.
"""

import os
import secrets
import shutil
import sys
import time
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any

from sabal.errors import SabalError
from sabal.files import key_of, read_json, write_json
from sabal.jobs import Task
from sabal.locks import Busy, acquire
from sabal.study.catalogue import CATALOGUE
from sabal.study.changes import announce
from sabal.study.code import PROJECT, Code
from sabal.study.plan import RESULTS, PlannedDataset, PlannedRun, plan_datasets, plan_runs
from sabal.study.study import Study

STATE = Path(".sabal")
JOBS = STATE / "jobs"


@dataclass(frozen=True)
class Ending:
    """What the rule `all` waits for, and the folder that it then publishes."""

    jobs: list[str]
    folder: Path


class Controller:
    def __init__(self, study: Study, dry_run: bool) -> None:
        self.study = study
        self.dry_run = dry_run
        self.code = Code()
        self.datasets = plan_datasets(study, self.code)
        self.invocation = f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}"
        self._numbers = count(1)
        if not dry_run:
            try:
                self._lock = acquire(STATE / "controller.lock")
            except Busy as holder:
                raise SabalError(f"This study is already being run by {holder}. Wait for it, or stop it.") from None
        self.snapshot = self.code.snapshot(RESULTS / "code")

    def command(self, script: str, python: str = sys.executable) -> list[str]:
        """Runs a script of the snapshot, with nothing from the user's own Python set-up."""
        path = f"PYTHONPATH={self.snapshot / 'src'}"
        return ["env", "-u", "PYTHONHOME", path, python, "-s", str(self.snapshot / "scripts" / f"{script}.py")]

    @cached_property
    def preprocess_jobs(self) -> list[str]:
        """A job for each dataset that is not packed. No run can be named until these have finished."""
        missing = {planned.pointer: name for name, planned in self.datasets.items() if not planned.packed()}
        sources = dict.fromkeys(self.datasets[name].preparation["source"] for name in missing.values())
        downloads = {source: self._add_job("download", [self._download_task(source)]) for source in sources}
        jobs = []
        for name in missing.values():
            planned = self.datasets[name]
            source = planned.preparation["source"]
            task = {
                "name": f"dataset {name}",
                "error": self._error_file(planned.pointer.stem),
                "preparation": planned.preparation,
                "downloads": self.study.cache / "downloads" / source,
                "pointer": planned.pointer,
                "parent": self.study.cache / "data",
            }
            jobs.append(self._add_job("preprocess", [task], after=[downloads[source]]))
        return jobs

    @cached_property
    def ending(self) -> Ending:
        """Plans training, evaluation and the report, once the datasets are packed."""
        packed = {name: data for name, planned in self.datasets.items() if (data := planned.packed())}
        try:
            runs = plan_runs(self.study, self.code, packed)
        except SabalError as mistake:
            folder = JOBS / self.invocation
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
            "datasets": {
                name: {"source": self.study.config.datasets[name].source, "folder": str(folder.path)}
                for name, folder in packed.items()
            },
            "runs": [
                {key: getattr(run, key) for key in ("name", "dataset", "experiment", "recipe", "seed")}
                | {"folder": str(run.folder.path)}
                for run in runs
            ],
            "failures": [
                f"dataset {name}: {self._cause(planned)}"
                for name, planned in self.datasets.items()
                if name not in packed
            ],
        }
        folder = RESULTS / "reports" / key_of(plan)
        if not jobs and _is_current(folder, runs):
            return Ending([], folder)
        task = {"name": "the report", "error": folder / "error.txt", "folder": folder, "plan": plan}
        return Ending([self._add_job("report", [task], after=jobs)], folder)

    def _train_and_evaluate(self, runs: list[PlannedRun], evaluation: str) -> list[str]:
        distinct = {run.folder: run for run in reversed(runs)}
        waiting = [run for run in reversed(distinct.values()) if not run.folder.read_evaluation(evaluation)]
        if not waiting:
            return []
        untrained = [run for run in waiting if not run.folder.model.exists()]
        training = [self._add_job("train", [self._train_task(run) for run in untrained])] if untrained else []
        tasks = [self._run_task(run, run.folder.evaluation_error) | {"key": evaluation} for run in waiting]
        return [self._add_job("evaluate", tasks, after=training)]

    def _run_task(self, run: PlannedRun, error: Path) -> Task:
        return {
            "name": run.name,
            "error": error,
            "run": run.folder.path,
            "data": run.data.path,
            "device": self.study.config.device,
        }

    def _train_task(self, run: PlannedRun) -> Task:
        return self._run_task(run, run.folder.error) | {
            "identity": run.identity,
            "code": self.code.key,
            "checkpoint_seconds": self.study.config.checkpoint_seconds,
        }

    def _download_task(self, source: str) -> Task:
        hosts = list(CATALOGUE[source].hosts)
        if not hosts:
            hosts = [str(PROJECT / "sample" / source)]
        elif self.study.config.mirror:
            hosts = [f"{self.study.locate(self.study.config.mirror).rstrip('/')}/{source}"]
        return {
            "name": f"download of {source}",
            "error": self._error_file(source),
            "source": source,
            "hosts": hosts,
            "folder": self.study.cache / "downloads" / source,
        }

    def _add_job(self, rule: str, tasks: list[Task], after: list[str] | None = None) -> str:
        name = f"{rule}-{self.invocation}-{next(self._numbers)}"
        job: dict[str, Any] = {"command": self.command(rule), "after": after or [], "tasks": tasks}
        write_json(JOBS / f"{name}.json", job)
        return name

    def _error_file(self, subject: str) -> Path:
        return JOBS / self.invocation / f"{subject}.error"

    def _cause(self, dataset: PlannedDataset) -> str:
        errors = map(self._error_file, (dataset.preparation["source"], dataset.pointer.stem))
        purged = "its packed files were deleted while the study ran; run again"
        return next((error.read_text(encoding="utf-8") for error in errors if error.exists()), purged)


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
