"""Turns what is missing from a plan into jobs. Only Snakemake's main process runs this."""

import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from sabal.runtime.image import Image
from sabal.runtime.site import require_cluster, require_torch
from sabal.planning.changes import announce
from sabal.runtime.data_jobs import DataJobs
from sabal.runtime.job_files import JOBS, JobFiles, lock_study
from sabal.runtime.model_jobs import ModelJobs
from sabal.planning.report import is_current, report_plan
from sabal.runtime.retries import Retries
from sabal.errors import SabalError
from sabal.files import key_of, wait_for, write_json
from sabal.planning.code import Code
from sabal.planning.datasets import plan_datasets
from sabal.records.folders import RESULTS, DataFolder
from sabal.records.links import set_links
from sabal.planning.runs import PlannedRun, Planner
from sabal.planning.searches import winners
from sabal.planning.shards import plan_collections
from sabal.config.study import Study


@dataclass(frozen=True)
class Ending:
    """What the rule `all` waits for, and the folder that it then publishes."""

    jobs: list[str]
    folder: Path


class Controller:
    """Its properties are the steps of planning. Each may be read once the jobs of the one before have finished."""

    def __init__(self, study: Study, dry_run: bool, on_cluster: bool, in_image: bool, cores: int) -> None:
        self.study, self.dry_run, self.on_cluster = study, dry_run, on_cluster
        self.lock = None if dry_run else lock_study()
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
        if missing:
            later = f" Which of the {self.study.run_count:,} runs are cached is known after that." * self.dry_run
            print(f"To pack: {', '.join(missing.values())}.{later}", file=sys.stderr, flush=True)
        return [self._data.pack(name, self.datasets[name]) for name in missing.values()]

    @cached_property
    def weights_jobs(self) -> list[str]:
        """For runs that are still to be trained, so that a wrong name is found before any of them starts."""
        try:
            # What follows folds needs their weights too, and until they are scored it may follow any of them.
            folds = [run for run in self._planned if run.fold and run.weights]
            unscored = [run for run in folds if not run.evaluation()]
            runs = self._planned + self._refits(winners(self.study, self._planned) if folds else [])
            return self._data.fetch_weights([run for run in runs if not run.folder.model.exists()] + unscored)
        except SabalError:
            return []  # `ending` reports it

    @cached_property
    def search_jobs(self) -> list[str]:
        """Where trials have no scores yet, the evaluation that must end before any can be chosen."""
        try:
            if all(run.evaluation() for run in self._runs if run.is_trial):
                return []
            return self._start(self._runs, self._runs)[1]
        except SabalError:
            return []

    @cached_property
    def ending(self) -> Ending:
        """Plans what is left to train, evaluate and label, and the report."""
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
    def _planner(self) -> Planner:
        return Planner(self.study, self.code, self._packed)

    @cached_property
    def _planned(self) -> list[PlannedRun]:
        return self._planner.runs()

    @cached_property
    def _without_weights(self) -> dict[str, str]:
        """The runs that cannot start, by name, and why."""
        causes = {run.name: self._data.weights_failure(run) for run in self._planned if not run.folder.model.exists()}
        return {name: cause for name, cause in causes.items() if cause}

    @cached_property
    def _runs(self) -> list[PlannedRun]:
        return [run for run in self._planned if run.name not in self._without_weights]

    def _refits(self, best: list[list[PlannedRun]]) -> list[PlannedRun]:
        return [run for trial in best for run in self._planner.refit(trial)]

    def _start(self, runs: list[PlannedRun], all_runs: list[PlannedRun]) -> tuple[list[str], list[str]]:
        """The jobs that train those of `runs` that need it, and the jobs that evaluate them."""
        if runs:
            print(("" if runs is all_runs else "After the folds, ") + announce(runs), file=sys.stderr, flush=True)
        if not self.dry_run:  # before training, so that TensorBoard shows curves as they grow
            set_links("tensorboard", {run.name: run.folder.tensorboard for run in all_runs})
        distinct = {run.folder: run for run in reversed(runs)}
        waiting = [run for run in reversed(distinct.values()) if not run.evaluation()]
        training = self._models.train([run for run in waiting if not run.folder.model.exists()])
        return training, self._models.evaluate(waiting, after=training)

    def _plan_the_rest(self) -> Ending:
        if self.on_cluster and self.search_jobs:
            wait_for(lambda: all(run.evaluation() or run.folder.failure() for run in self._runs))
        best = winners(self.study, self._runs)
        refits = self._refits(best)
        runs = self._runs + refits
        final = [run for run in runs if not run.is_trial] + [run for trial in best for run in trial if not run.fold]
        collections = plan_collections(self.study, self.code, final)

        training, jobs = self._start(refits if self.search_jobs else runs, runs)
        jobs += [job for collection in collections for job in self._models.predict(collection, after=training)]
        failures = [f"dataset {name}: {cause}" for name, cause in self._outcomes.items() if name not in self._packed]
        failures += [f"{name}: {cause}" for name, cause in self._without_weights.items()]
        plan = report_plan(self.study, self.code, self._packed, runs, final, collections, failures)
        folder = RESULTS / "reports" / key_of(plan)
        if not jobs and is_current(folder, runs):
            return Ending([], folder)
        task = {"name": "the report", "error": folder / "error.txt", "folder": folder, "plan": plan}
        return Ending([self.jobs.add("report", [task], mem_mb=4000, after=jobs)], folder)
