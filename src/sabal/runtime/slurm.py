"""Questions put to Slurm."""

import math
import re
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from sabal.errors import SabalError
from sabal.runtime.refusals import is_silence

_JOB_COMMENT = re.compile(r"rule_\w+_wildcards_(\w+-\d{8}-\d{6}-[\w-]+)")  # as Snakemake labels sabal's jobs
_ENDED = {"COMPLETED", "CANCELLED", "FAILED", "TIMEOUT", "DEADLINE", "OUT_OF_MEMORY", "PREEMPTED", "REVOKED"}
_ENDED |= {"NODE_FAIL", "BOOT_FAIL"}
_FIELDS = "\x1f"  # between squeue's, since a user's names may hold anything else


class Unanswered(SabalError):
    """Slurm is busy or away."""


@dataclass(frozen=True)
class SlurmJob:
    id: str
    state: str
    reason: str
    name: str
    comment: str
    folder: str

    @property
    def is_live(self) -> bool:
        return self.state not in _ENDED

    @property
    def job(self) -> str:
        """sabal's name for it, if it is one of sabal's."""
        found = _JOB_COMMENT.fullmatch(self.comment)
        return found[1] if found else ""


@dataclass
class Partition:
    minutes: float
    gpus: set[str] = field(default_factory=set)  # their models, or "" for one that the site has not named


def ask(*command: str, seconds: float = 60) -> str:
    try:
        done = subprocess.run(
            command, capture_output=True, text=True, errors="surrogateescape", timeout=seconds, check=False
        )
    except FileNotFoundError:
        raise SabalError(f"{command[0]} is not on the PATH; run this on a cluster's login node") from None
    except subprocess.TimeoutExpired:
        raise Unanswered(f"{command[0]} did not answer; is Slurm running?") from None
    if done.returncode:
        kind = Unanswered if is_silence(done.stderr) else SabalError
        raise kind(f"{command[0]} failed: {done.stderr.strip()}")
    return done.stdout


def partitions() -> dict[str, Partition]:
    """By name. The default one is under "" as well."""
    found: dict[str, Partition] = {}
    for line in ask("sinfo", "--noheader", "--format=%P|%l|%G").splitlines():
        name, limit, resources = line.split("|")
        partition = found.setdefault(name.rstrip("*"), Partition(_minutes(limit)))
        partition.gpus.update(re.findall(r"\bgpu:(?:([\w.-]+):)?\d+", resources))
        if name.endswith("*"):
            found[""] = partition
    return found


def _minutes(limit: str) -> float:
    """Of a limit written as [[days-]hours:]minutes:seconds. Anything else means that there is none."""
    parts = re.fullmatch(r"(?:(?:(\d+)-)?(\d+):)?(\d+):\d+", limit)
    if not parts:
        return math.inf
    days, hours, minutes = (int(part or 0) for part in parts.groups())
    return (days * 24 + hours) * 60 + minutes


def my_jobs(seconds: float = 60) -> list[SlurmJob]:
    """In any state and partition. Slurm forgets one some minutes after its end, or sooner."""
    wanted = _FIELDS.join(["%i", "%T", "%r", "%j", "%k", "%Z"])
    lines = ask("squeue", "--me", "--all", "--noheader", "--states=all", f"--format={wanted}", seconds=seconds)
    return [SlurmJob(*row) for line in lines.split("\n") if len(row := line.split(_FIELDS)) == 6]


def jobs_of_study(folder: Path, seconds: float = 60) -> list[SlurmJob]:
    """This user's jobs that sabal submitted from `folder`, and that have not begun to end."""
    ours = (each for each in my_jobs(seconds) if each.job and Path(each.folder) == folder)
    return [each for each in ours if each.is_live and each.state != "COMPLETING"]
