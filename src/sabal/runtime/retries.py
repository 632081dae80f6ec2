"""Snakemake resubmits every failed job. This says why each ended, and stops those that cannot even start."""

import re
import sys
from collections import defaultdict
from pathlib import Path

from sabal.errors import SabalError
from sabal.project import RESULTS
from sabal.runtime.attempts import TRIES_WITHOUT_PROGRESS, Attempts
from sabal.runtime.job_files import JOBS

# The lines of a Slurm log that give a cause, among Snakemake's own that only say that there was one.
_CAUSE = re.compile(
    r"FATAL|slurmstepd|Killed|[Oo]ut [Oo]f [Mm]emory"
    r"|^(?!CalledProcess|Workflow)\w+Error: |^\S+: .*(not found|No such|denied)"
)
_MOST_LINES = 12
SLURM_LOGS = Path(".snakemake/slurm_logs")


class Retries:
    def __init__(self, on_cluster: bool) -> None:
        self._advice = "Run `sabal check`, mend the cause" if on_cluster else "Mend the cause"
        self._noted: dict[str, dict[int, int]] = defaultdict(dict)  # lines in a job's notes before each attempt

    def check(self, job: str, attempt: int) -> None:
        """To be called before each attempt, counted from 1, and as often as Snakemake likes."""
        noted = self._noted[job]
        if attempt in noted:
            return
        noted[attempt] = len(Attempts(JOBS / f"{job}.attempts").lines())
        if attempt == 1:
            return
        if causes := [line for line in _slurm_log(job) if _CAUSE.search(line)]:
            print(f"The job {job} ended early:", *causes[-_MOST_LINES:], sep="\n  ", file=sys.stderr, flush=True)
        if job.startswith("image-"):
            raise SabalError(
                "\n".join(["The image's job failed.", *_lines(RESULTS / "logs" / f"{job}.log")[-_MOST_LINES:]])
            )
        if noted.get(attempt - TRIES_WITHOUT_PROGRESS) == noted[attempt]:
            raise SabalError(
                f"The job {job} failed twice before it could start its work; the messages above say why. "
                f"{self._advice} and run again. Finished work is kept."
            )


def _slurm_log(job: str) -> list[str]:
    logs = sorted(SLURM_LOGS.glob(f"*/{job}/*.log"), key=lambda log: log.stat().st_mtime)
    return _lines(logs[-1]) if logs else []


def _lines(file: Path) -> list[str]:
    return file.read_text("utf-8", "replace").splitlines() if file.exists() else []
