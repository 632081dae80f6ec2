"""Snakemake's Slurm executor, made to bear with a scheduler that preempts, refuses and goes silent.

The plugin still words each submission. What is replaced is how its answers are taken.
"""

import asyncio
import re
import threading
import time
from collections.abc import AsyncGenerator
from contextlib import suppress
from pathlib import Path
from typing import Any

import snakemake_executor_plugin_slurm as plugin
from snakemake_executor_plugin_slurm.utils import get_job_wildcards
from snakemake_interface_executor_plugins.executors.base import SubmittedJobInfo
from snakemake_interface_executor_plugins.registry import ExecutorPluginRegistry

from sabal.errors import SabalError
from sabal.progress import say
from sabal.runtime import refusals
from sabal.runtime.attempts import End
from sabal.runtime.job_files import JOBS, attempts_of
from sabal.runtime.retries import lines_of
from sabal.runtime.slurm import SlurmJob, ask, my_jobs
from sabal.runtime.stopping import end_study, stop_children
from sabal.runtime.waiting import FIRST_PAUSE, LONGEST_PAUSE, Waiting

_ENDS = {"TIMEOUT": End.TIME_LIMIT, "DEADLINE": End.TIME_LIMIT, "OUT_OF_MEMORY": End.MEMORY, "FAILED": End.DIED}
_SBATCHS_WORDS = re.compile(r"The error message was '(.*)'\.\n", re.DOTALL)
_SECONDS_TO_CANCEL = 5


class PatientExecutor(plugin.Executor):  # type: ignore[misc]
    taken_over: dict[str, str] = {}  # by job, Slurm's id for one that an earlier controller left

    def __init__(self, workflow: Any, logger: Any) -> None:
        self._stopping = threading.Event()
        self._settings = workflow.executor_settings
        self._refusals: dict[int, str] = {}
        self._ids: set[str] = set()
        self._inherited = list(self.taken_over.values())
        self._reasons: dict[str, str] = {}
        self._silence, self._no_room = Waiting("Slurm to answer"), Waiting("Slurm to take another job")
        self._quiet_checks = self._early_checks = self._ended = 0
        super().__init__(workflow, logger)

    # Submitting

    def run_job(self, job: Any) -> None:
        if earlier := self.taken_over.pop(_name_of(job), None):
            self._take_over(job, earlier)
            return
        pause = FIRST_PAUSE
        while not self._stopping.is_set():
            super().run_job(job)
            if (refusal := self._refusals.pop(id(job), None)) is None or self._stopping.is_set():
                self._no_room.is_over()
                return
            listed = self._listed()
            if listed is not None and not refusals.will_pass(refusal, has_jobs=any(each.is_live for each in listed)):
                end_study(refusals.explained(job.name, refusal))
                return
            self._no_room.since(refusal)
            self._pause(pause)
            pause = min(2 * pause, LONGEST_PAUSE)
            if refusals.is_silence(refusal) and self._took_it_after_all(job):
                self._no_room.is_over()
                return

    def _pause(self, seconds: float) -> None:
        """Or until one of the study's jobs has ended, which may have made room."""
        deadline, ended = time.monotonic() + seconds, self._ended
        while time.monotonic() < deadline and ended == self._ended and not self._stopping.wait(0.25):
            pass

    def report_job_submission(self, job_info: SubmittedJobInfo, register_job: bool = True) -> None:
        self._ids.add(str(job_info.external_jobid))
        self._quiet_checks = 0
        super().report_job_submission(job_info, register_job)

    def report_job_error(self, job_info: SubmittedJobInfo, msg: Any = None, **details: Any) -> None:
        if job_info.external_jobid:
            super().report_job_error(job_info, msg, **details)
        else:  # it was never submitted
            words = _SBATCHS_WORDS.search(str(msg))
            self._refusals[id(job_info.job)] = words[1] if words else str(msg).rpartition("with exception: ")[2]

    def _took_it_after_all(self, job: Any) -> bool:
        """sbatch can time out when Slurm has the job already. A second one would train the same runs."""
        while (listed := self._listed()) is None:
            if self._stopping.wait(FIRST_PAUSE):
                return False
        comment = f"rule_{job.name}_wildcards_{get_job_wildcards(job)}".removesuffix("_wildcards_")
        for each in listed:
            if (each.name, each.comment) == (self.run_uuid, comment) and each.id not in self._ids:
                self._take_over(job, each.id)
                return True
        return False

    def _take_over(self, job: Any, slurm_id: str) -> None:
        say(f"{job.name}: taking over Slurm job {slurm_id}")
        log = self.slurm_logdir / f"rule_{job.name}" / get_job_wildcards(job) / f"{slurm_id}.log"
        self.report_job_submission(SubmittedJobInfo(job, slurm_id, {"slurm_logfile": log}))

    # Watching

    async def check_active_jobs(self, active_jobs: list[SubmittedJobInfo]) -> AsyncGenerator[SubmittedJobInfo, None]:
        listed = self._listed() if active_jobs and not self._stopping.is_set() else None
        by_id = {each.id: each for each in listed or ()}
        self._quiet_checks += 1
        for job in active_jobs:
            found = by_id.get(str(job.external_jobid))
            if listed is None or self._stopping.is_set():
                yield job
            elif found and found.is_live:
                self._watch(job, found)
                yield job
            else:
                self._conclude(job, found)
                self._quiet_checks = self._early_checks = 0
                self._ended += 1

    async def sleep(self) -> None:
        """Slurm is asked less often while nothing happens, and at once when a job's files say that it is ending."""
        started, step = time.monotonic(), self._settings.init_seconds_before_status_checks
        while self.wait:
            await asyncio.sleep(0.5)
            slept = time.monotonic() - started
            if slept >= min(step * max(1, self._quiet_checks), max(step, LONGEST_PAUSE)):
                return
            if slept >= 0.5 * 1.5**self._early_checks and any(map(_is_ending, list(self.active_jobs))):
                self._early_checks += 1
                return

    def _listed(self) -> list[SlurmJob] | None:
        try:
            listed = my_jobs()
        except SabalError as error:
            if not self._stopping.is_set():
                self._silence.since(str(error))
            return None
        self._silence.is_over()
        return listed

    def _watch(self, job: SubmittedJobInfo, found: SlurmJob) -> None:
        if found.state != "PENDING" or found.reason in ("None", self._reasons.get(found.id)):
            return
        self._reasons[found.id] = found.reason
        if refusals.never_starts(found.reason):
            end_study(refusals.explained(job.job.name, f"job {found.id} can never start: {found.reason}"))
        else:
            say(f"{job.job.name}: Slurm job {found.id} is waiting ({found.reason})")

    def _conclude(self, job: SubmittedJobInfo, found: SlurmJob | None) -> None:
        log: Path = (job.aux or {})["slurm_logfile"]
        if found.state == "COMPLETED" if found else _has_outputs(job):
            if not self._settings.keep_successful_logs:
                log.unlink(missing_ok=True)
            self.report_job_success(job)
            return
        end = _ENDS.get(found.state, End.INTERRUPTED) if found else _end_in(log)
        state = found.state if found else "no longer listed"
        if state in ("PREEMPTED", "NODE_FAIL"):  # in case Slurm is about to requeue it as well
            with suppress(SabalError):
                ask("scancel", str(job.external_jobid))
        if name := _name_of(job.job):
            end = attempts_of(name).end(end)
            known = f" ({state})" if state != "FAILED" else ""
            say(f"{job.job.name}: Slurm job {job.external_jobid} {end}{known}")
        self.report_job_error(job, f"Slurm job {job.external_jobid} {end} ({state}).", aux_logs=[str(log)])

    # Ending

    def cancel(self) -> None:
        """By name too, which covers a job whose sbatch has not answered yet."""
        self._stopping.set()
        stop_children()
        try:
            ask("scancel", "--me", f"--name={self.run_uuid}", seconds=_SECONDS_TO_CANCEL)
            if self._inherited:
                ask("scancel", "--quiet", *self._inherited, seconds=_SECONDS_TO_CANCEL)
        except SabalError as error:
            say(f"The study's jobs could not be cancelled, and the next controller will take them over: {error}")
        self.shutdown()


def _name_of(job: Any) -> str:
    """Of one of sabal's jobs, and empty for a user's own rule."""
    name = "" if job.is_group() else job.wildcards.get("job", "")
    return name if name and (JOBS / f"{name}.json").exists() else ""


def _has_outputs(job: SubmittedJobInfo) -> bool:
    return all(Path(file).exists() for file in job.job.output)


def _is_ending(job: SubmittedJobInfo) -> bool:
    name = _name_of(job.job)
    return bool(name) and (_has_outputs(job) or attempts_of(name).has_stopped)


def _end_in(log: Path) -> End:
    """Of a job that Slurm has forgotten. One without a log never started."""
    text = "\n".join(lines_of(log))
    if "DUE TO TIME LIMIT" in text:
        return End.TIME_LIMIT
    return End.DIED if text and not re.search(r"\*\*\* (JOB|STEP) .*CANCELLED", text) else End.INTERRUPTED


def use_patient_executor(taken_over: dict[str, str]) -> None:
    """In place of the plugin's own, so that any profile with `executor: slurm` gets it."""
    PatientExecutor.taken_over = taken_over
    ExecutorPluginRegistry().get_plugin("slurm").executor = PatientExecutor
