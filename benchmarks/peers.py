"""sabal and its peers in turn on this machine: the ratios of their times, with the accuracy beside each.

python benchmarks/peers.py [fast] [tutorials] [pipeline] [strong]      on the CPU; all but strong by default
python benchmarks/peers.py lenet mlp                                   some of the tutorials
python benchmarks/peers.py --gpu                                       needs airbench, and no Snakemake

With SABAL_MIRROR naming a folder by its full path, no network is used.
"""

import argparse
import csv
import io
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import redirect_stderr
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from harness import PROJECT, SNAKEMAKE, timed, verdict
from plain import PLAIN
from torch.utils.flop_counter import FlopCounterMode

from sabal.control.controller import Controller
from sabal.control.job_files import JOBS
from sabal.files import read_json
from sabal.models.networks import build_network
from sabal.study.settings import Settings
from sabal.study.study import Study
from sabal.training.augmentation import resized
from sabal.training.muon import Muon

DATASETS = {name: {"source": name} for name in ("mnist", "fashion-mnist", "cifar10")}
DATASETS["boots"] = {"source": "fashion-mnist", "classes": ["T-shirt/top", "Ankle boot"]}
TUTORIAL_DATA = {"fashion-binary": "boots", "fashion-dense": "fashion-mnist", "lenet": "cifar10"}
SHORTENED = ("workshop-cnn", "workshop-cnn2", "softmax-cnn")  # to one epoch on the CPU, to save a quarter of an hour
Goals = Iterator[tuple[str, bool]]


@dataclass(frozen=True)
class Result:
    seconds: float
    accuracy: float

    def __str__(self) -> str:
        return f"{self.accuracy:.2%} in {self.seconds:.2f} s"


@dataclass(frozen=True)
class Runs:
    rows: list[dict[str, str]]  # of the summary
    job_seconds: float  # of the training jobs, from the start of Python

    def mean(self, column: str) -> float:
        return fmean(float(row[column]) for row in self.rows)

    @property
    def result(self) -> Result:
        return Result(self.mean("train_seconds"), self.mean("test_accuracy"))

    @property
    def data(self) -> str:
        return self.rows[0]["data_dir"]


def sabal(dataset: str, seeds: range, device: str, **experiment: Any) -> Runs:
    """Runs the study's jobs one after another, as Snakemake would."""
    experiment["gpu_speedups"] = device == "cuda"
    config = {"datasets": {dataset: DATASETS[dataset]}, "experiments": {"e": experiment}, "seeds": list(seeds)}
    Path("config.yaml").write_text(json.dumps(config | {"device": device}))
    controller = Controller(Study.load(Path("config.yaml")), False, False, False, cores=1)
    seconds: dict[str, float] = {}

    def perform(jobs: list[str]) -> None:
        for name in jobs:
            job = read_json(file := JOBS / f"{name}.json")
            perform([earlier for earlier in job["after"] if earlier not in seconds])
            seconds[name] = timed(*job["command"], file, f"--device={device}", cwd=Path.cwd())

    with redirect_stderr(io.StringIO()):  # what is cached, and what is new
        perform(controller.preprocess_jobs)
        ending = controller.ending
    perform(ending.jobs)
    timed(*controller.jobs.command("publish"), ending.folder, cwd=Path.cwd())
    with Path("results/summary.csv").open() as summary:
        return Runs(list(csv.DictReader(summary)), sum(time for job, time in seconds.items() if "train" in job))


@cache
def peer(name: str, data: str, device: str, *length: float) -> tuple[Result, Result]:
    """Its training, and its whole process."""
    command = [sys.executable, "-Wignore", PROJECT / "benchmarks/run_peer.py", name, data, device, *map(str, length)]
    started = time.perf_counter()
    found = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    whole = time.perf_counter() - started - found.get("trial", 0)
    return Result(found["seconds"], found["accuracy"]), Result(whole, found["accuracy"])


def shown(goal: str, met: bool) -> tuple[str, bool]:
    print(f"       {goal}", flush=True)
    return goal, met


def faster(subject: str, ours: Result, theirs: Result, least: float) -> tuple[str, bool]:
    ratio = theirs.seconds / ours.seconds
    return shown(f"{subject}: {ours} against {theirs}, a ratio of {ratio:.2f} (goal {least})", ratio >= least)


def accurate(subject: str, ours: Result, least: float) -> tuple[str, bool]:
    return shown(f"{subject}: {ours} (goal {least:.1%})", ours.accuracy >= least)


def fast() -> Goals:
    for precision in ["native", "fp32"] if torch.cpu._is_avx512_bf16_supported() else ["fp32"]:
        for dataset, least in (("cifar10", 0.66), ("fashion-mnist", 0.89), ("mnist", 0.99)):
            runs = sabal(dataset, range(5), "cpu", recipe="fast", precision=precision)
            yield accurate(f"fast on {dataset}, {precision}", runs.result, least)
        yield faster("fast and the MNIST record", runs.result, peer("mnist-record", runs.data, "cpu")[0], 4)
        yield faster("fast and plain workshop-cnn", runs.result, peer("workshop-cnn", runs.data, "cpu", 5)[0], 100)


def tutorials(device: str = "cpu", recipes: Iterable[str] = PLAIN) -> Goals:
    """A plain loop is given the number of epochs after which sabal's early stopping ended."""
    for recipe in recipes:
        length = {"epochs": 1} if recipe in SHORTENED and device == "cpu" else {}
        runs = sabal(TUTORIAL_DATA.get(recipe, "mnist"), range(1), device, recipe=recipe, **length)
        plain = peer(recipe, runs.data, device, runs.mean("epochs"))[0]
        yield faster(recipe, runs.result, plain, 5 if device == "cuda" else 2)


def pipeline() -> Goals:
    study = Path("pipeline").absolute()
    study.mkdir()
    (study / "config.yaml").write_text("{datasets: {d: {source: mnist}}, experiments: {e: {recipe: fast}}}")
    seconds = timed(*SNAKEMAKE, "--directory", study)
    with (study / "results/summary.csv").open() as summary:
        [row] = csv.DictReader(summary)
    data = sabal("mnist", range(1), "cpu", recipe="fast").data
    script = peer("workshop-cnn", data, "cpu", 5)[1]
    yield faster("the pipeline and the workshop's script", Result(seconds, float(row["test_accuracy"])), script, 10)


def strong() -> Goals:
    """One seed, which may fall 0.2 points short of the mean that is sought."""
    for dataset, least in (("mnist", 0.996), ("fashion-mnist", 0.945), ("cifar10", 0.94)):
        runs = sabal(dataset, range(1), "cpu", recipe="strong", holdout=False)
        yield accurate(f"strong on {dataset}", runs.result, least - 0.002)
    operations = cifar_operations(read_json(Path(runs.rows[0]["run_dir"], "run.json"))["identity"]["settings"])
    yield shown(f"strong on cifar10: {operations / 1e15:.4f} PFLOPs (goal 0.25)", operations <= 0.25e15)


def cifar_operations(resolved: dict[str, Any]) -> int:
    """Of training, by torch's counter. Tensors without data make that quick."""
    settings = Settings(**resolved)
    steps = round(settings.epochs * (50_000 // settings.batch_size))
    with torch.device("meta"):
        network = build_network(settings.model, (3, 32, 32), 10, **settings.model_args)
        batch = torch.empty(settings.batch_size, 3, 32, 32)
        shapes = Counter(resized(batch, settings.start_size, step / steps).shape for step in range(steps))
        muon = Muon([weights for weights in network.parameters() if weights.ndim == 4], 1, 0, torch.float32)
        total = 0
        for shape, count in shapes.items():
            with FlopCounterMode(display=False) as counter:
                network(torch.empty(shape)).sum().backward()
                muon.step()
            total += count * counter.get_total_flops()
    return total


def gpu() -> Goals:
    cold = sabal("cifar10", range(1), "cuda", recipe="strong", holdout=False)
    theirs = peer("airbench", cold.data, "cuda", 11)[0]
    theirs_cold = peer("airbench", cold.data, "cuda", 1)[1]
    yield faster("strong and airbench, cold", Result(cold.job_seconds, cold.result.accuracy), theirs_cold, 1)
    warm = Runs(sabal("cifar10", range(1, 12), "cuda", recipe="strong", holdout=False).rows[1:], 0)
    testing = fmean(read_json(Path(row["run_dir"], "evaluation.json"))["scoring_seconds"] for row in warm.rows)
    ours = Result(warm.result.seconds + testing, warm.result.accuracy)
    yield accurate("strong on cifar10", ours, 0.94)
    yield faster("strong and airbench, warm", ours, theirs, 2)

    yield from tutorials("cuda")
    many = sabal("cifar10", range(1, 33), "cuda", recipe="lenet")
    each = Result(many.job_seconds / 32, many.result.accuracy)
    yield faster("each of 32 seeds of lenet", each, peer("lenet", many.data, "cuda", 2)[0], 25)

    files = [f"tests/test_{name}.py" for name in ("gpu", "sharing", "training")]
    tests = subprocess.run([sys.executable, "-m", "pytest", "-q", "-n4", "-m", "gpu", *files], cwd=PROJECT)
    yield "the tests of repeating and resuming on the GPU", tests.returncode == 0


if __name__ == "__main__":
    parts = {part.__name__: part for part in (fast, tutorials, pipeline, strong)}
    parts |= {recipe: partial(tutorials, "cpu", [recipe]) for recipe in PLAIN}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=["fast", "tutorials", "pipeline"])
    parser.add_argument("--gpu", action="store_true")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"unknown part {unknown.pop()}; choose from {', '.join(parts)}")
    os.environ["SABAL_DEVICE"] = "cuda" if arguments.gpu else "cpu"
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        chosen = [gpu] if arguments.gpu else [parts[name] for name in arguments.parts]
        verdict(*(goal for part in chosen for goal in part()))
