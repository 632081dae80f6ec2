"""Snakemake resubmits every job that fails. This says why one died, and stops those that cannot even start."""

import re
from pathlib import Path

from sabal.errors import SabalError
from sabal.progress import say
from sabal.project import RESULTS
from sabal.runtime.attempts import TRIES_WITHOUT_PROGRESS, End
from sabal.runtime.job_files import attempts_of

# The lines of a Slurm log that give a cause, among Snakemake's own that only say that there was one.
_CAUSE = re.compile(
    r"FATAL|slurmstepd|\*\*\* (JOB|STEP)|Killed|[Oo]ut [Oo]f [Mm]emory|oom.kill"
    r"|^(?!CalledProcess|Workflow)\w+Error: |^\S+: .*(not found|No such|denied)"
)
_MOST_LINES = 12
SLURM_LOGS = Path(".snakemake/slurm_logs")


class Retries:
    def __init__(self, on_cluster: bool) -> None:
        self._advice = "Run `sabal check`, mend the cause" if on_cluster else "Mend the cause"
        self._checked: set[tuple[str, int]] = set()

    def check(self, job: str, attempt: int) -> None:
        """To be called before each attempt, counted from 1, and as often as Snakemake likes."""
        if attempt == 1 or (job, attempt) in self._checked:
            return
        self._checked.add((job, attempt))
        attempts = attempts_of(job)
        if len(attempts.ends) < attempt - 1:  # only Slurm says how a job ended
            attempts.end(End.DIED)
        if (end := attempts.ends[-1]) == End.INTERRUPTED:
            return
        if end != End.TIME_LIMIT and (causes := [line for line in _slurm_log(job) if _CAUSE.search(line)]):
            say("\n  ".join([f"The job {job} ended early:", *causes[-_MOST_LINES:]]))
        cannot_start = attempts.failures_to_start >= TRIES_WITHOUT_PROGRESS
        if job.startswith("image-") and (end == End.DIED or cannot_start):
            log = lines_of(RESULTS / "logs" / f"{job}.log")[-_MOST_LINES:]
            raise SabalError("\n".join([f"The image's job {'failed' if end == End.DIED else end}.", *log]))
        if cannot_start:
            raise SabalError(
                f"The job {job} failed twice before it could start its work; the messages above say why. "
                f"{self._advice} and run again. Finished work is kept."
            )


def _slurm_log(job: str) -> list[str]:
    logs = sorted(SLURM_LOGS.glob(f"*/{job}/*.log"), key=lambda log: log.stat().st_mtime)
    return lines_of(logs[-1]) if logs else []


def lines_of(file: Path) -> list[str]:
    return file.read_text("utf-8", "replace").splitlines() if file.exists() else []
