"""What peers.py and gpu.py share: one experiment of sabal's, one run of a peer, and the ratio of their times."""

import csv
import io
import json
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from statistics import fmean
from typing import Any

from harness import PROJECT
from in_process import run_study

from sabal.parallel import available_cores

BUILT_IN = {name: {"source": name} for name in ("mnist", "fashion-mnist", "cifar10")}
BUILT_IN["boots"] = {"source": "fashion-mnist", "classes": ["T-shirt/top", "Ankle boot"]}
TUTORIAL_DATA = {"fashion-binary": "boots", "fashion-dense": "fashion-mnist", "lenet": "cifar10"}
Goal = tuple[str, bool]
Goals = Iterator[Goal]


@dataclass(frozen=True)
class Result:
    seconds: float
    accuracy: float | None = None  # None where it means nothing, as on generated images

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s" if self.accuracy is None else f"{self.accuracy:.2%} in {self.seconds:.2f} s"


@dataclass(frozen=True)
class Runs:
    rows: list[dict[str, str]]  # of the summary
    seconds: Counter[str]  # of each stage's jobs

    def mean(self, column: str) -> float:
        return fmean(float(row[column]) for row in self.rows)

    @property
    def result(self) -> Result:
        return Result(self.mean("train_seconds"), self.mean("test_accuracy"))

    @property
    def data(self) -> str:
        return self.rows[0]["data_dir"]


def sabal(dataset: dict[str, Any], seeds: range, device: str, cold: bool = False, **experiment: Any) -> Runs:
    """One experiment, as a study in the current folder."""
    config = {"datasets": {"d": dataset}, "experiments": {"e": experiment}, "seeds": list(seeds), "device": device}
    Path("config.yaml").write_text(json.dumps(config))
    with redirect_stderr(io.StringIO()) as said, redirect_stdout(said):
        outcome = run_study(Path.cwd(), device, available_cores(), cold)
    if not outcome.succeeded:
        raise RuntimeError(said.getvalue())
    for line in said.getvalue().splitlines():
        if "going on without" in line or "in fp32, since" in line:
            print(f"       {line}", flush=True)
    with Path("results/summary.csv").open() as summary:
        return Runs(list(csv.DictReader(summary)), outcome.seconds)


@cache
def peer(name: str, data: str, device: str, *arguments: object) -> tuple[Result, Result]:
    """Its training, and its whole process."""
    script = PROJECT / "benchmarks/run_peer.py"
    command = [sys.executable, "-Wignore", script, name, data, device, *map(str, arguments)]
    started = time.perf_counter()
    found = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    whole = time.perf_counter() - started - found.get("trial", 0)
    return Result(found["seconds"], found["accuracy"]), Result(whole, found["accuracy"])


def faster(subject: str, ours: Result, theirs: Result, least: float) -> Goal:
    ratio = theirs.seconds / ours.seconds
    return f"{subject}: {ours} against {theirs}, a ratio of {ratio:.2f} (goal {least})", ratio >= least


def accurate(subject: str, ours: Result, least: float) -> Goal:
    return f"{subject}: {ours} (goal {least:.1%})", (ours.accuracy or 0) >= least
