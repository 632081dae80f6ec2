"""sabal and its peers in turn on this processor: the ratios of their times, with the accuracy beside each.

python benchmarks/peers.py [fast] [tutorials] [pipeline] [strong]      all but strong by default
python benchmarks/peers.py lenet mlp                                   some of the tutorials

With SABAL_MIRROR naming a folder by its full path, no network is used.
"""

import argparse
import csv
import os
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import torch
from harness import SNAKEMAKE, report, timed
from plain import PLAIN
from ratios import BUILT_IN, TUTORIAL_DATA, Goals, Result, accurate, faster, peer, sabal
from torch.utils.flop_counter import FlopCounterMode

from sabal.config.settings import Settings
from sabal.engine.engine import Engine
from sabal.engine.hardware import Hardware
from sabal.engine.speedups import Speedups
from sabal.files import read_json
from sabal.models.networks import build_network
from sabal.training.augmentation import resized
from sabal.training.updates import Muon

SHORTENED = ("workshop-cnn", "workshop-cnn2", "softmax-cnn")  # to one epoch, to save a quarter of an hour


def fast() -> Goals:
    for precision in ["native", "fp32"] if Hardware.of("cpu").has_bf16 else ["fp32"]:
        for dataset, least in (("cifar10", 0.66), ("fashion-mnist", 0.89), ("mnist", 0.99)):
            runs = sabal(BUILT_IN[dataset], range(5), "cpu", cold=True, recipe="fast", precision=precision)
            yield accurate(f"fast on {dataset}, {precision}", runs.result, least)
        yield faster("fast and the MNIST record", runs.result, peer("mnist-record", runs.data, "cpu")[0], 4)
        yield faster("fast and plain workshop-cnn", runs.result, peer("workshop-cnn", runs.data, "cpu", 5)[0], 100)


def tutorials(recipes: Iterable[str] = PLAIN) -> Goals:
    """A plain loop is given the number of epochs after which sabal's early stopping ended."""
    for recipe in recipes:
        length = {"epochs": 1} if recipe in SHORTENED else {}
        runs = sabal(BUILT_IN[TUTORIAL_DATA.get(recipe, "mnist")], range(1), "cpu", cold=True, recipe=recipe, **length)
        plain = peer(recipe, runs.data, "cpu", runs.mean("epochs"))[0]
        yield faster(recipe, runs.result, plain, 2)


def pipeline() -> Goals:
    study = Path("pipeline").absolute()
    study.mkdir()
    (study / "config.yaml").write_text("{datasets: {d: {source: mnist}}, experiments: {e: {recipe: fast}}}")
    seconds = timed(*SNAKEMAKE, "--directory", study)
    with (study / "results/summary.csv").open() as summary:
        [row] = csv.DictReader(summary)
    data = sabal(BUILT_IN["mnist"], range(1), "cpu", cold=True, recipe="fast").data
    script = peer("workshop-cnn", data, "cpu", 5)[1]
    yield faster("the pipeline and the workshop's script", Result(seconds, float(row["test_accuracy"])), script, 10)


def strong() -> Goals:
    """One seed, which may fall 0.2 points short of the mean that is sought."""
    for dataset, least in (("mnist", 0.996), ("fashion-mnist", 0.945), ("cifar10", 0.94)):
        runs = sabal(BUILT_IN[dataset], range(1), "cpu", cold=True, recipe="strong", holdout=False)
        yield accurate(f"strong on {dataset}", runs.result, least - 0.002)
    operations = cifar_operations(read_json(Path(runs.rows[0]["run_dir"], "run.json"))["identity"]["settings"])
    yield f"strong on cifar10: {operations / 1e15:.4f} PFLOPs (goal 0.25)", operations <= 0.25e15


def cifar_operations(resolved: dict[str, Any]) -> int:
    """Of training, by torch's counter. Tensors without data make that quick."""
    settings = Settings(**resolved)
    steps = round(settings.epochs * (50_000 // settings.batch_size))
    with torch.device("meta"):
        network = build_network(settings.model, (3, 32, 32), 10, **settings.model_args)
        batch = torch.empty(settings.batch_size, 3, 32, 32)
        shapes = Counter(resized(batch, settings.start_size, step / steps).shape for step in range(steps))
        filters = [weights for weights in network.parameters() if weights.ndim == 4]
        muon = Muon(filters, 1, Engine(Hardware("meta", ""), Speedups(False), 1), 0)
        total = 0
        for shape, count in shapes.items():
            with FlopCounterMode(display=False) as counter:
                network(torch.empty(shape)).sum().backward()
                with torch.no_grad():
                    muon.apply(None)
            total += count * counter.get_total_flops()
    return total


if __name__ == "__main__":
    parts = {part.__name__: part for part in (fast, tutorials, pipeline, strong)}
    parts |= {recipe: partial(tutorials, [recipe]) for recipe in PLAIN}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=["fast", "tutorials", "pipeline"])
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"unknown part {unknown.pop()}; choose from {', '.join(parts)}")
    os.environ["SABAL_DEVICE"] = "cpu"
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        results = [report(*goal) for name in arguments.parts for goal in parts[name]()]
    sys.exit(0 if all(results) else 1)
