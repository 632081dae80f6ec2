"""`sabal status`: how far each experiment has come. It reads what the controller and the jobs have noted."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sabal.config.measures import duration
from sabal.errors import SabalError
from sabal.project import RESULTS
from sabal.records.folders import RunFolder
from sabal.records.status import OVERVIEW, Overview, Progress, WatchedExperiment, WatchedRun
from sabal.records.storage import read_record
from sabal.records.work import Failure
from sabal.runtime.slurm import SlurmJob, jobs_of_study
from sabal.runtime.study_lock import study_holder
from sabal.runtime.waiting import NOTES

_SECONDS_FOR_SLURM = 5
_BY_NEWS = ("running", "failed", "waiting", "stopped", "done")  # an experiment is the first of these that a run is


@dataclass(frozen=True)
class State:
    word: str
    detail: str = ""


@dataclass(frozen=True)
class Situation:
    overview: Overview
    planned_at: int
    has_controller: bool
    slurm: dict[str, SlurmJob] | None  # by job; None if it does not answer

    def of_job(self, job: str | None, otherwise: str) -> State:
        """For work that has not begun."""
        if found := (self.slurm or {}).get(job or ""):
            doing = found.reason if found.state == "PENDING" else otherwise
            return State("waiting", f"Slurm job {found.id}: {doing}")
        return State("waiting", otherwise) if self.has_controller else State("stopped", "run the study to go on")

    def is_running(self, job: str | None) -> bool:
        if self.overview.on_cluster and self.slurm is not None:
            return job in self.slurm and self.slurm[job].state == "RUNNING"
        return self.has_controller


def status() -> Iterator[str]:
    if not OVERVIEW.exists():
        raise SabalError("No study has been run in this folder by this version of sabal.")
    overview, holder = read_record(Overview, OVERVIEW), study_holder()
    yield f"The study is being run by {holder}." if holder else "No controller is running."
    if holder:
        yield from (note.read_text("utf-8") for note in sorted(NOTES.glob("*.txt")))
    slurm: dict[str, SlurmJob] | None = {}
    if overview.on_cluster and overview.jobs:
        try:
            slurm = {each.job: each for each in jobs_of_study(Path.cwd(), _SECONDS_FOR_SLURM)}
        except SabalError as error:
            slurm = None
            yield f"Slurm could not be asked: {error}"
    situation = Situation(overview, OVERVIEW.stat().st_mtime_ns, bool(holder), slurm)
    progress = {run.trained_in: _progress(run) for experiment in overview.experiments for run in experiment.runs}
    width = max(len(experiment.path) for experiment in overview.experiments)
    for experiment in overview.experiments:
        state = _of_experiment(experiment, situation, progress)
        yield f"{experiment.path:<{width}}  {state.word:<7}  {state.detail}".rstrip()
    hours = sum(each.card_seconds for each in progress.values() if each) / 3600
    yield f"GPU hours of training: {hours:,.2f}" if hours else "GPU hours of training: none"


def _of_experiment(experiment: WatchedExperiment, situation: Situation, progress: dict[Path, Progress | None]) -> State:
    if experiment.failure:
        return State("failed", f"{_first_line(experiment.failure)}; logs in {RESULTS / 'logs'}")
    if not experiment.runs:
        if not experiment.is_asked_for:
            return State("stopped", "not among those of --only")
        job = next((job for job in situation.overview.jobs if job in (situation.slurm or ())), None)
        return situation.of_job(job, "its dataset or network is being prepared")
    states = [(run, _of_run(run, situation, progress[run.trained_in])) for run in experiment.runs]
    run, state = min(states, key=lambda pair: _BY_NEWS.index(pair[1].word))
    if len(states) == 1:
        return state
    done, failed = (sum(each.word == word for _, each in states) for word in ("done", "failed"))
    counts = f"{done:,} of {len(states):,} runs done" + (f", {failed:,} failed" if failed else "")
    which = run.name.removeprefix(f"{experiment.path}/")
    return State(state.word, f"{counts}; {which}: {state.detail}" if state.detail else counts)


def _of_run(run: WatchedRun, situation: Situation, progress: Progress | None) -> State:
    folder, trained_in = RunFolder(run.folder), RunFolder(run.trained_in)
    if run.was_done or _is_newer(folder.evaluation_seal, situation.planned_at):
        return State("done")
    if failure := Failure.read(trained_in.error):
        return State("failed", f"{_first_line(failure.cause)}; log: {trained_in.log}")
    if failure := Failure.read(folder.finish_error) or Failure.read(folder.evaluation_error):
        return State("failed", f"{_first_line(failure.cause)}; logs in {RESULTS / 'logs'}")
    if trained_in.training_seal.exists() and not (progress and progress.is_training):
        return situation.of_job(run.evaluation_job, "trained, and yet to be scored")
    if progress and progress.is_training and situation.is_running(run.training_job):
        return State("running", _described(progress))
    waiting = situation.of_job(run.training_job, "its turn has not come")
    return State(waiting.word, f"{waiting.detail}; it was at epoch {progress.epoch}") if progress else waiting


def _described(progress: Progress) -> str:
    parts = [f"epoch {progress.epoch:,} of {progress.epochs:,}"]
    if progress.accuracy is not None:
        parts.append(
            f"{'validation' if progress.is_validated else 'training'} {progress.score} {progress.accuracy:.1%}"
        )
    if progress.seconds_left is not None:
        parts.append(f"about {duration(progress.seconds_left)} left")
    return ", ".join(parts)


def _progress(run: WatchedRun) -> Progress | None:
    with suppress(FileNotFoundError, ValueError):
        return read_record(Progress, RunFolder(run.trained_in).progress)
    return None


def _is_newer(file: Path, time: int) -> bool:
    return file.exists() and file.stat().st_mtime_ns >= time


def _first_line(cause: str) -> str:
    return cause.partition("\n")[0].rstrip(".:")
