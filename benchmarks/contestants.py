"""The contestants of accuracy.py. Each trains on a dataset's folders in processes of its own, which are timed whole."""

import csv
import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import yaml
from harness import PROJECT

SABAL = Path(sys.executable).with_name("sabal")
# Each contestant has all the cores and a cold cache, and takes its weights from the hub.
_UNSET = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "SABAL_CACHE", "SABAL_MIRROR")


class Failed(Exception):
    """A contestant could not be installed, or did not finish."""


@dataclass(frozen=True)
class Score:
    errors: int
    images: int  # in the test set
    seconds: float
    method: str  # what was run, in words


@dataclass(frozen=True)
class Sabal:
    recipe: str
    effort: str | None

    @property
    def name(self) -> str:
        return f"{self.recipe}-{self.effort}" if self.effort else self.recipe

    def run(self, dataset: Path, folder: Path) -> Score:
        study, log = folder / "study", folder / "log.txt"
        seconds = _logged([SABAL, "init", study, "--data", dataset], folder, log)
        self._edit(study / "config.yaml")
        seconds += _logged([SABAL, "run", "--only", "best"], study, log)

        finals = [row for row in _rows(study / "results/summary.csv") if row["role"] == "final"]
        if len(finals) != 1:
            raise Failed(f"{study / 'results/summary.csv'} has {len(finals)} rows with the role final, not one")
        [final] = finals
        images = len(list(dataset.glob("test/*/*")))
        tested = sum(row["split"] == "test" for row in _rows(study / final["data_dir"] / "manifest.csv"))
        if tested != images:
            raise Failed(f"sabal was tested on {tested} of the {images} test images; see {log}")
        errors = round((1 - float(final["test_accuracy"])) * images)
        effort = f" and effort: {self.effort}" if self.effort else ""
        return Score(errors, images, seconds, f"sabal init, then sabal run with recipe: {self.recipe}{effort}")

    def _edit(self, file: Path) -> None:
        """Whatever else `init` has chosen for the experiment stays."""
        config = yaml.safe_load(file.read_text("utf-8"))
        best = config["experiments"].setdefault("best", {})
        best["recipe"] = self.recipe
        best.pop("effort", None)
        if self.effort:
            best["effort"] = self.effort
        file.write_text(yaml.safe_dump(config, sort_keys=False), "utf-8")


@dataclass(frozen=True)
class Peer:
    name: str
    environment: Path
    requirements: tuple[str, ...]
    arguments: tuple[str, ...]  # of its script, after the dataset and the file of predictions
    method: str

    @property
    def python(self) -> Path:
        return self.environment / "bin/python"

    def run(self, dataset: Path, folder: Path) -> Score:
        self.install()
        script, output = PROJECT / f"benchmarks/accuracy_peers/with_{self.name}.py", folder / "predictions.json"
        # -I keeps sabal's PYTHONPATH out of the peer's environment.
        seconds = _logged([self.python, "-I", script, dataset, output, *self.arguments], folder, folder / "log.txt")
        predicted = json.loads(output.read_text())
        files = list(dataset.glob("test/*/*"))
        errors = sum(predicted[str(file)] != file.parent.name for file in files)
        return Score(errors, len(files), seconds, f"{self.method} [{' '.join(self.requirements)}]")

    def install(self) -> None:
        installed, log = self.environment / "installed.txt", self.environment / "install.log"
        if installed.exists() and installed.read_text().split() == list(self.requirements):
            return
        print(f"Installing {self.name} in {self.environment}, which takes several GB", flush=True)
        self.environment.mkdir(parents=True, exist_ok=True)
        try:
            _logged([sys.executable, "-m", "venv", self.environment], self.environment, log)
            _logged([self.python, "-I", "-m", "pip", "install", *self.requirements], self.environment, log)
        except Failed as failure:
            raise Failed(f"it could not be installed: {failure}") from None
        installed.write_text("\n".join(self.requirements))


def fastai(environments: Path) -> Peer:
    requirements = ("fastai==2.8.12", "timm==1.0.32", "torch==2.14.1", "torchvision==0.29.1")
    method = "fine_tune(5) of ResNet-18 with torchvision's weights, Resize(224), and otherwise its defaults"
    return Peer("fastai", environments / "fastai", requirements, (), method)


def autogluon(environments: Path, preset: str, time_limit: int) -> Peer:
    # `===` refuses a build such as 2.13.0+cpu, beside which this torchvision cannot be imported.
    requirements = ("autogluon.multimodal==1.6.3", "torch===2.13.0", "torchvision==0.28.0")
    presets = {
        "default": "its default preset (CAFormer-B36)",
        "medium_quality": "the preset medium_quality (MobileNetV3-Large) in place of its default "
        "(CAFormer-B36, which is too slow for two cores)",
    }
    method = f"MultiModalPredictor with {presets[preset]}, and a time_limit of {time_limit} s for each dataset"
    return Peer("autogluon", environments / "autogluon", requirements, (preset, str(time_limit)), method)


def _logged(command: list[str | Path], cwd: Path, log: Path) -> float:
    """The seconds that a command takes. Its output is added to the log."""
    environment = {name: value for name, value in os.environ.items() if name not in _UNSET}
    started = time.perf_counter()
    with log.open("a") as output:
        done = subprocess.run(command, cwd=cwd, env=environment, stdout=output, stderr=subprocess.STDOUT)
    if done.returncode:
        last_line = log.read_text(errors="replace").strip().rpartition("\n")[2]
        raise Failed(f"{last_line} (exit status {done.returncode}; see {log})")
    return time.perf_counter() - started


def _rows(file: Path) -> list[dict[str, str]]:
    with file.open(encoding="utf-8-sig", newline="") as table:
        return list(csv.DictReader(table))
