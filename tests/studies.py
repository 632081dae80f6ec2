"""What the tests share: studies run by real Snakemake, and small packed datasets."""

import csv
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

import numpy as np
import pytest

from sabal.data.packed import Dataset
from sabal.data.packing import Contents, seal, staging
from sabal.data.splits import fingerprints, split, units_of
from sabal.files import write_json
from sabal.locks import acquire
from sabal.project import PROJECT
from sabal.config.recipes import DatasetFacts, fitted, with_overrides

BASE_CONFIG = """\
datasets:
  shoes: {source: fashion-sample, classes: [Sandal, Sneaker, Ankle boot]}
experiments:
  plain: {recipe: mlp, epochs: 1}
  quick: {recipe: fast, epochs: 1, batch_size: 32}
seeds: [0]
"""
_BRAKE = """\
import contextlib, pathlib, time

def hold(checkpoints):
    started = time.time()
    with contextlib.suppress(FileNotFoundError, ValueError):
        while time.time() - started < float(pathlib.Path("brake").read_text()) and not checkpoints.is_asked_for():
            pathlib.Path("brake.applied").touch()
            time.sleep(0.05)
"""


def require(condition, reason):
    """Skips a test whose tools are missing, except in CI, where that is a failure."""
    if not condition:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def read_csv(path):
    with Path(path).open(newline="", encoding="utf-8") as table:
        return list(csv.DictReader(table))


def once_for_all_workers(tmp_path_factory, name, make):
    """Calls `make(folder)` in whichever of pytest's workers asks first."""
    root = tmp_path_factory.getbasetemp()
    folder = (root.parent if "PYTEST_XDIST_WORKER" in os.environ else root) / name
    with acquire(folder.with_suffix(".lock"), wait_seconds=1800):
        if not folder.exists():
            folder.mkdir()
            make(folder)
            (folder / "made").touch()
    assert (folder / "made").exists(), f"making {name} failed in an earlier test"
    return folder


@dataclass
class Running:
    process: subprocess.Popen
    output: TextIO

    def finish(self, succeeds=True):
        assert (self.process.wait(1200) == 0) == succeeds
        self.output.seek(0)
        return self.output.read()


class StudyFolder:
    """A clone of the project, whose config and code a test may edit."""

    def __init__(self, path):
        self.path = path
        self.environment = {}

    @classmethod
    def create(cls, path, config):
        ignored = shutil.ignore_patterns("*.egg-info", "__pycache__")
        for part in ("src", "scripts", "workflow", "envs", "sample", "slurm", "containers"):
            shutil.copytree(PROJECT / part, path / part, ignore=ignored)
        (path / "config.yaml").write_text(config, encoding="utf-8")
        return cls(path)

    def variables(self):
        return os.environ | {"PYTHONPATH": str(self.path / "src")} | self.environment

    @contextmanager
    def running(self, *arguments):
        """Snakemake in the background, in a process group of its own, as a terminal would start it."""
        command = [sys.executable, "-m", "snakemake", *(arguments or ("--cores", "1"))]
        with tempfile.TemporaryFile("w+") as output:
            process = subprocess.Popen(
                command, cwd=self.path, env=self.variables(), stdout=output, stderr=output, process_group=0
            )
            try:
                yield Running(process, output)
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()
                output.seek(0)
                print(output.read())  # pytest shows it if the test fails

    def run(self, *arguments, succeeds=True):
        with self.running(*arguments) as controller:
            return controller.finish(succeeds)

    def add_brake(self):
        """While the file returned exists, each step takes as many seconds as it says, or until a save is asked for."""
        brake = self.path / "brake"
        (self.path / "src/sabal/training/brake.py").write_text(_BRAKE)
        call = "                checkpoints.save_if_due"
        hold = f"                from sabal.training.brake import hold; hold(checkpoints)\n{call}"
        self.edit(call, hold, "src/sabal/training/loop.py")
        return brake

    def edit(self, old, new, file="config.yaml"):
        text = (self.path / file).read_text(encoding="utf-8")
        assert old in text
        (self.path / file).write_text(text.replace(old, new), encoding="utf-8")

    def summary(self):
        return read_csv(self.path / "results" / "summary.csv")

    def weights(self):
        return {(row["experiment"], int(row["seed"])): row["weights_sha256"] for row in self.summary()}

    def models(self):
        """Changes if any model file is added, removed or written again, even with the same content."""
        files = self.path.glob("results/runs/*/model.safetensors")
        return {(file.parent.name, file.stat().st_ino, file.stat().st_mtime_ns) for file in files}


def run_here(folder, config, succeeds=True):
    from in_process import run_study

    assert run_study(folder, config).succeeded == succeeds
    return StudyFolder(folder)


def start(folder, tasks, *options, **job):
    """A training job, in a process of its own."""
    write_json(folder / "job.json", {"tasks": tasks} | job)
    return subprocess.Popen([sys.executable, PROJECT / "scripts/train.py", folder / "job.json", *options])


def probabilities(classifier, images, rows, device="cpu"):
    from sabal.engine.hardware import Hardware
    from sabal.models.inference import Inference

    return Inference.on(Hardware.of(device), classifier, 1).probabilities(images, rows)


def rules_run(output):
    prefixes = ("localrule ", "localcheckpoint ", "rule ", "checkpoint ")
    return {line.split()[1].rstrip(":") for line in output.splitlines() if line.startswith(prefixes)}


def pack(parent, shape=(12, 12, 1), classes=("a", "b", "c"), count=120, noise=60):
    """Noisy copies of a random picture for each class."""
    random = np.random.default_rng(0)
    labels = np.arange(count) % len(classes)
    patterns = random.integers(0, 256, (len(classes), *shape))
    images = (patterns[labels] + random.normal(0, noise, (count, *shape))).clip(0, 255).astype(np.uint8)
    prints = fingerprints(images)
    units = units_of(prints, [], 0)
    splits = split(units, labels.tolist(), 0.2, 0.2)
    files = [f"{classes[label]}/{row}.png" for row, label in enumerate(labels)]
    with staging(parent) as stage:
        np.save(stage / "images.npy", images)
        name = seal(stage, Contents(files, prints, labels, splits, units, [], list(classes)), {"credit": ""})
    return Dataset.open(parent / name)


def settings_for(data, recipe, **overrides):
    counts = map(sum, data.about["counts"].values())
    facts = DatasetFacts("made", data.classes, tuple(data.about["shape"]), *counts, flips=("flip", "flip_vertical"))
    return fitted(recipe, with_overrides(recipe, overrides), facts)


def task_for(folder, data, recipe, seed=0, checkpoint_seconds=300, **overrides):
    """Serves both the train and the evaluate stage."""
    settings = settings_for(data, recipe, **overrides).model_dump()
    return {
        "name": folder.name,
        "run": str(folder),
        "error": str(folder / "error.txt"),
        "data": str(data.folder),
        "device": "cpu",
        "identity": {"settings": settings, "seed": seed, "data": data.about["content"], "code": {}, "fold": None},
        "own_code": {},
        "weights": None,
        "features": str(folder.parent / "features"),
        "compiled": str(folder.parent / "compiled"),
        "ranks": 1,
        "at_once": 1,
        "operations_alike": 0,
        "code": "code",
        "key": "evaluation",
        "is_trial": False,
        "checkpoint_seconds": checkpoint_seconds,
    }
