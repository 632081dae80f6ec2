"""Turns plans into jobs, round by round. Only Snakemake's main process runs this."""

import shutil
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from sabal.config.study import Study
from sabal.errors import SabalError
from sabal.files import read_sources, wait_for
from sabal.planning import changes
from sabal.planning.batching import Site, batches
from sabal.planning.inputs import Inputs
from sabal.planning.plan import Plan, plan_study
from sabal.records import trust
from sabal.records.links import set_links
from sabal.records.outcome import Outcome
from sabal.records.work import Failure, Work
from sabal.runtime.image import Image
from sabal.runtime.job_files import JOBS, JobFiles, lock_study
from sabal.runtime.retries import Retries
from sabal.runtime.site import require_cluster, require_torch
from sabal.runtime.snapshots import snapshot

_MOST_CHANGES_FOLLOWED = 3
_UNEXPLAINED = Failure("it did not finish, or its files were deleted meanwhile; see results/logs, and run again")


@dataclass(frozen=True)
class Round:
    jobs: list[str]  # of any round but the last, one that waits for all the others
    report: Path | None = None  # the last round has the folder to publish


class Controller:
    def __init__(self, study: Study, dry_run: bool, on_cluster: bool, in_image: bool, cores: int) -> None:
        self._dry_run = dry_run
        self.lock = None if dry_run else lock_study()
        if on_cluster and in_image:
            require_cluster(dry_run)
        elif not (in_image or dry_run):
            require_torch()
        has_gpus = study.config.device != "cpu" and (on_cluster or bool(shutil.which("nvidia-smi")))
        self._site, self._inputs = Site(on_cluster, has_gpus, cores), Inputs(study)
        code = self._inputs.code
        image = Image.of(study, code) if in_image else None
        self.jobs = JobFiles(snapshot(code.key, code.files), study.cache, study.config.device, image)
        self.retries = Retries(on_cluster)
        self._rounds: list[Round] = []
        self._given: list[Work] = []  # in the latest round
        self._tried: dict[str, Failure] = {}
        self._announced: set[str] = set()
        self._changes_followed = 0

    def round(self, number: int) -> Round:
        """Counted from 0. To be asked for only once the jobs of the round before have ended."""
        if number == len(self._rounds):
            self._rounds.append(self._next_round())
        return self._rounds[number]

    def _next_round(self) -> Round:
        self._hear_from_jobs()
        try:
            plan = plan_study(self._inputs, self._tried)
        except SabalError as mistake:
            if not self._rounds:
                raise
            Outcome([str(mistake)]).write(folder := JOBS / self.jobs.invocation)  # for the rule `all` to show
            return Round([], folder)
        self._announce(plan)
        if not self._dry_run:
            self._make_ready(plan)
        self._given = plan.work
        jobs = [self.jobs.add(batch) for batch in batches(plan, self._site)]
        return Round(jobs, plan.report) if plan.report else Round([self.jobs.add_wait(jobs)])

    def _hear_from_jobs(self) -> None:
        if self._site.on_cluster:
            wait_for(lambda: _have_answered(self._given))
        failures = {work.key: Failure.read(work.error) or _UNEXPLAINED for work in self._given}
        changed = {key for key, failure in failures.items() if failure.input_changed}
        if changed and self._changes_followed < _MOST_CHANGES_FOLLOWED:  # images were added while the job queued
            self._changes_followed += 1
            self._inputs.look_again()
            failures = {key: failure for key, failure in failures.items() if key not in changed}
        self._tried |= failures

    def _announce(self, plan: Plan) -> None:
        _say(changes.preparations(plan))
        news = [run for run in plan.runs if run.name not in self._announced]
        if news and (self._dry_run or not plan.is_preparing):
            first, *others = changes.training(news)
            _say([f"After the folds, {first}" if self._announced else first, *others])
            self._announced |= {run.name for run in news}
        if self._dry_run:
            _say(changes.the_rest(plan, self._inputs.study.run_count))

    def _make_ready(self, plan: Plan) -> None:
        self._inputs.inspector.restore_times()
        for work in plan.work:
            Failure.forget(work.error)
        for experiment in plan.experiments:
            for role, code in (item for trial in experiment.trials for item in trial.own_code.items()):
                folder = snapshot(code.key, code.files)
                if role == "model" and plan.work:
                    trust.remember(read_sources(folder))
        if not plan.is_preparing:  # before training, so that TensorBoard shows curves as they grow
            planned = {f"{run.facts.name}/{run.trial.experiment}" for run in plan.runs}
            others = {each.path for each in plan.experiments} - planned
            set_links("tensorboard", {run.name: run.folder.tensorboard for run in plan.runs}, others)


def _have_answered(given: list[Work]) -> bool:
    """Work whose needs have failed does nothing, and leaves no word of its own."""
    failed = {work.key for work in given if Failure.read(work.error)}
    return all(work.output.exists() or failed.intersection([work.key, *work.needs]) for work in given)


def _say(lines: Iterable[str]) -> None:
    for line in lines:
        print(line, file=sys.stderr, flush=True)
