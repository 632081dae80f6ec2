"""What the tests share: studies run by real Snakemake or in this process."""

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

import pytest

from sabal.locks import acquire
from sabal.project import PROJECT

BASE_CONFIG = """\
datasets:
  shoes: {source: fashion-sample, classes: [Sandal, Sneaker, Ankle boot]}
experiments:
  plain: {recipe: mlp, epochs: 1}
  quick: {recipe: fast, epochs: 1, batch_size: 32}
seeds: [0]
"""
_BRAKE = """\
import contextlib, pathlib, time, torch

def loss(outputs, labels, smoothing=0.0):
    with contextlib.suppress(FileNotFoundError, ValueError):
        seconds = float(pathlib.Path("brake").read_text())
        pathlib.Path("brake.applied").touch()
        time.sleep(seconds)
    return torch.nn.functional.cross_entropy(outputs, labels, label_smoothing=smoothing)
"""


def require(condition, reason):
    """Skips a test whose tools are missing, except in CI, where that is a failure."""
    if not condition:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def read_csv(path, encoding="utf-8"):
    with Path(path).open(newline="", encoding=encoding) as table:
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
        return self.said()

    def said(self):
        return os.pread(self.output.fileno(), 10**8, 0).decode()


class StudyFolder:
    def __init__(self, path):
        self.path = path
        self.environment = {}

    @classmethod
    def create(cls, path, config, as_clone=False):
        """A clone has the project's own files in it too, and runs those."""
        path.mkdir(parents=True, exist_ok=True)
        if as_clone:
            for part in ("src", "scripts", "workflow", "envs", "sample", "slurm", "containers"):
                shutil.copytree(PROJECT / part, path / part, dirs_exist_ok=True)
            (path / "Snakefile").unlink(missing_ok=True)
        else:
            sabal("init", path)
        (path / "config.yaml").write_text(config, encoding="utf-8")
        return cls(path)

    def variables(self):
        clone = {"PYTHONPATH": str(self.path / "src")} if (self.path / "src").exists() else {}
        return os.environ | clone | self.environment

    @contextmanager
    def running(self, *arguments):
        """Snakemake in the background, in a process group of its own, as a terminal would start it."""
        command = [sys.executable, "-m", "snakemake", *(arguments or ("--cores", "1"))]
        with tempfile.TemporaryFile("w+") as output:
            process = subprocess.Popen(
                command,
                cwd=self.path,
                env=self.variables(),
                stdout=output,
                stderr=output,
                process_group=0,
                preexec_fn=lambda: signal.signal(
                    signal.SIGINT, signal.SIG_DFL
                ),  # which a shell ignores for its background jobs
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
        """Gives the runs their usual loss as a user's own. Each step waits as long as the file returned says."""
        (self.path / "braking.py").write_text(_BRAKE)
        self.edit("recipe: mlp,", "recipe: mlp, loss: 'braking.py:loss',")
        self.edit("recipe: fast,", "recipe: fast, loss: 'braking.py:loss', loss_args: {smoothing: 0.15},")
        return self.path / "brake"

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
        files = self.path.glob("results/runs/*/trained.safetensors")
        return {(file.parent.name, file.stat().st_ino, file.stat().st_mtime_ns) for file in files}


def run_here(folder, config=None, succeeds=True, **options):
    """In this process. The result also has the `stages` that had work to do."""
    from in_process import run_study

    if config is not None:
        (folder / "config.yaml").write_text(config, encoding="utf-8")
    outcome, study = run_study(folder, **options), StudyFolder(folder)
    assert outcome.succeeded == succeeds
    study.stages = set(outcome.seconds)
    return study


def sabal(*arguments, succeeds=True):
    """A command other than `run`, in this process."""
    from typer.testing import CliRunner

    from sabal.cli.main import app

    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert (result.exit_code == 0) == succeeds, result.output
    return result.output


def rules_run(output):
    prefixes = ("localrule ", "rule ")
    return {line.split()[1].rstrip(":") for line in output.splitlines() if line.startswith(prefixes)}
