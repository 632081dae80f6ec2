"""Turns plans into jobs, round by round. Only Snakemake's main process runs this."""

import shutil
from dataclasses import dataclass, replace
from pathlib import Path

from sabal.config.study import Study
from sabal.errors import SabalError
from sabal.files import read_sources, write_json
from sabal.planning import changes
from sabal.planning.batching import Site, batches
from sabal.planning.durations import durations
from sabal.planning.inputs import Inputs
from sabal.planning.plan import Plan, plan_study
from sabal.progress import say
from sabal.records import trust
from sabal.records.links import set_links
from sabal.records.outcome import Outcome
from sabal.records.status import OVERVIEW, Overview, WatchedExperiment, WatchedRun
from sabal.records.work import Failure, Report, Work
from sabal.runtime.image import Image
from sabal.runtime.job_files import JOBS, JobFiles
from sabal.runtime.recording import record_sides
from sabal.runtime.retries import Retries
from sabal.runtime.site import require_cluster, require_torch
from sabal.runtime.snapshots import snapshot
from sabal.runtime.study_lock import lock_study
from sabal.runtime.takeover import take_over
from sabal.runtime.tries import Tries
from sabal.runtime.waiting import NOTES


@dataclass(frozen=True)
class Round:
    """Either some jobs to wait for, or at last the folder to publish."""

    wait: str | None = None
    report: Path | None = None


class Controller:
    def __init__(self, study: Study, dry_run: bool, on_cluster: bool, in_image: bool, cores: int) -> None:
        self._dry_run, self._on_slurm = dry_run, on_cluster and in_image
        self.lock = None if dry_run else lock_study()
        if self._on_slurm:
            require_cluster()
        elif not (in_image or dry_run):
            require_torch()
        if not dry_run:
            shutil.rmtree(NOTES, ignore_errors=True)
        has_gpus = study.config.device != "cpu" and (on_cluster or bool(shutil.which("nvidia-smi")))
        self._site, self._inputs = Site(on_cluster, has_gpus, cores), Inputs(study)
        code = self._inputs.code
        self._image = Image.of(study, code) if in_image else None
        self.jobs = JobFiles(snapshot(code.key, code.files), study.cache, study.config.device, self._image)
        self.retries = Retries(on_cluster)
        self.taken_over: dict[str, str] = {}  # by job, Slurm's id for one that an earlier controller left
        self._tries = Tries(on_cluster)
        self._rounds: list[Round] = []
        self._given: list[Work] = []  # in the latest round
        self._announced: set[str] = set()
        self._notes: set[str] = set()

    def round(self, number: int) -> Round:
        """Counted from 0. To be asked for only once the jobs of the round before have ended."""
        if number == len(self._rounds):
            self._rounds.append(self._next_round())
        return self._rounds[number]

    def _next_round(self) -> Round:
        if self._tries.hear(self._given):
            say("Planning again, since a job found that its input had changed or gone.")
            self._inputs.look_again()
        try:
            plan = plan_study(self._inputs, self._tries.failed)
        except SabalError as mistake:
            if not self._rounds:
                raise
            Outcome([str(mistake)]).write(folder := JOBS / self.jobs.invocation)  # for the rule `all` to show
            return Round(report=folder)
        if not self._dry_run:
            record_sides(plan)
        self._announce(plan)
        # The report has a round of its own, so that whatever a purge takes meanwhile is made again first.
        self._given = [work for work in plan.work if not isinstance(work, Report)] or plan.work
        jobs = self._give_out(replace(plan, work=self._given))
        return Round(wait=self.jobs.add_wait(jobs)) if jobs else Round(report=plan.report)

    def _give_out(self, plan: Plan) -> list[str]:
        is_first_on_slurm = self._on_slurm and not (self._rounds or self._dry_run)
        inherited = take_over(plan, self._image) if is_first_on_slurm else []
        for job in inherited:
            self.jobs.inherit(job.name, job.keys)
            self.taken_over[job.name] = job.slurm_id
        under_way = {key for job in inherited for key in job.keys}
        rest = replace(plan, work=[work for work in plan.work if work.key not in under_way])
        jobs = [job.name for job in inherited] + [self.jobs.add(batch) for batch in batches(rest, self._site)]
        if not self._dry_run:
            self._make_ready(rest)
            write_json(OVERVIEW, self._overview(plan, jobs))
        return jobs

    def _announce(self, plan: Plan) -> None:
        notes = [note for each in plan.experiments for note in each.notes if note not in self._notes]
        self._notes.update(notes)
        lines = [*notes, *changes.preparations(plan)]
        news = [run for run in plan.runs if run.name not in self._announced and not run.members]
        if news and (self._dry_run or not plan.is_preparing):
            first, *others = changes.training(news)
            lines += [f"After the folds, {first}" if self._announced else first, *others]
            self._announced |= {run.name for run in news}
        if self._dry_run:
            lines += changes.the_rest(plan, self._inputs.study.run_count)
            lines += durations(self._inputs, plan, self._site.cores)
        for line in lines:
            say(line)

    def _make_ready(self, plan: Plan) -> None:
        self._inputs.inspector.restore_times()
        for work in plan.work:
            Failure.forget(work.error)
        for experiment in plan.experiments:
            for role, code in (item for trial in experiment.trials for item in trial.own_code.items()):
                folder = snapshot(code.key, code.files)
                if role in ("model", "prepare") and plan.work:
                    trust.remember(read_sources(folder))
        if not plan.is_preparing:  # before training, so that TensorBoard shows curves as they grow
            planned = {f"{run.facts.name}/{run.trial.experiment}" for run in plan.runs}
            others = {each.path for each in plan.experiments} - planned
            set_links(
                "tensorboard", {run.name: run.trained_in.tensorboard for run in plan.runs if not run.members}, others
            )

    def _overview(self, plan: Plan, jobs: list[str]) -> Overview:
        job_of, experiments = self.jobs.job_of.get, []
        for each in plan.experiments:
            is_asked_for = self._inputs.study.is_asked_for(each.name)
            runs = [
                WatchedRun(
                    run.name,
                    run.folder.path,
                    run.trained_in.path,
                    run.is_evaluated,
                    job_of(run.key),
                    job_of(run.folder.path.name),
                )
                for run in (*each.first_runs, *each.refits)
                if is_asked_for or each.is_finished
            ]
            failure = plan.failures.get(each.path) or plan.failures.get(f"dataset {each.dataset}")
            experiments.append(WatchedExperiment(each.path, runs, is_asked_for, failure))
        return Overview(experiments, jobs, self._on_slurm)
