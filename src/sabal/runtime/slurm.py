"""Questions put to Slurm."""

import math
import re
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from sabal.errors import SabalError

_JOB_COMMENT = re.compile(r"rule_\w+_wildcards_\w+-\d{8}-\d{6}-")  # as Snakemake labels sabal's jobs


@dataclass
class Partition:
    minutes: float
    gpus: set[str] = field(default_factory=set)  # their models, or "" for one that the site has not named


def ask(*command: str) -> str:
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
    except FileNotFoundError:
        raise SabalError(f"{command[0]} is not on the PATH; run this on a cluster's login node") from None
    except subprocess.TimeoutExpired:
        raise SabalError(f"{command[0]} did not answer; is Slurm running?") from None
    if done.returncode:
        raise SabalError(f"{command[0]} failed: {done.stderr.strip()}")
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


def jobs_of_study(folder: Path) -> list[str]:
    """The ids of this user's jobs that sabal submitted from `folder`, and that have not begun to end."""
    lines = ask("squeue", "--me", "--noheader", "--states=PD,CF,R,S", "--format=%i|%k|%Z").splitlines()
    rows = [row for line in lines if len(row := line.split("|", 2)) == 3]
    return [job for job, comment, place in rows if _JOB_COMMENT.match(comment) and Path(place) == folder]
