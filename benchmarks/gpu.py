"""Checks a card: the GPU tests, and sabal beside its peers. Needs no Snakemake, network or dataset.

python benchmarks/gpu.py [tests] [finetune] [strong] [tutorials] [seeds]      all of them by default
python benchmarks/gpu.py --mirror FOLDER       on the real datasets, which adds accuracies
python benchmarks/gpu.py --small               on the CPU, with few images, to try this script

`strong` is compared with `pip install airbench` (KellerJordan/cifar10-airbench), if that is installed.
"""

import argparse
import importlib.util
import json
import os
import subprocess
import sys
import tempfile
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from harness import PROJECT, report, verdict
from PIL import Image
from plain import PLAIN
from ratios import BUILT_IN, TUTORIAL_DATA, Goals, Result, Runs, accurate, faster, peer, sabal

_MOST_SECONDS = 8 * 60
# Training images, test images, the shape, the classes, and the share that is held out.
_SHAPES = {
    "mnist": (60_000, 10_000, (28, 28), 10, 0.1),
    "fashion-mnist": (60_000, 10_000, (28, 28), 10, 1 / 6),
    "boots": (12_000, 2000, (28, 28), 2, 1 / 6),
    "cifar10": (50_000, 10_000, (32, 32, 3), 10, 0.1),
}


@dataclass(frozen=True)
class Bench:
    is_small: bool
    is_real: bool

    @property
    def device(self) -> str:
        return "cpu" if self.is_small else "cuda"

    def dataset(self, name: str) -> dict[str, Any]:
        if self.is_real:
            return BUILT_IN[name]
        *counts, shape, classes, held_out = _SHAPES[name]
        if not Path(f"{name}.npz").exists():
            random, arrays = np.random.default_rng(0), {}
            patterns = random.integers(0, 32, (classes, *shape), np.uint8)
            for split, count in zip(("train", "test"), (100, 20) if self.is_small else counts, strict=True):
                labels = np.arange(count) % classes
                images = patterns[labels] + random.integers(0, 224, (count, *shape), np.uint8)
                arrays |= {f"{split}_images": images, f"{split}_labels": labels}
            np.savez(f"{name}.npz", **arrays)
        return {"source": f"{name}.npz", "split": {"val": held_out}, "flip": name != "mnist"}

    def result(self, seconds: float, accuracy: float | None) -> Result:
        return Result(seconds, accuracy if self.is_real else None)

    def plain_loop(self, recipe: str, runs: Runs) -> Result:
        """One epoch is timed, and counted as often as sabal trained: in full, these would take the whole time."""
        return Result(peer(recipe, runs.data, self.device, 1)[0].seconds * runs.mean("epochs"))


def tests(bench: Bench) -> Goals:
    files = [f"tests/test_{name}.py" for name in ("gpu", "engine", "sharing")]
    workers = ["--numprocesses=6"] if importlib.util.find_spec("xdist") else []
    done = subprocess.run([sys.executable, "-m", "pytest", "-q", *workers, "-m", "gpu", *files], cwd=PROJECT)
    yield "pytest -m gpu", done.returncode == 0


def finetune(bench: Bench) -> Goals:
    """sabal's time includes decoding and packing the images. Neither side averages over mirror images."""
    import usual_loop

    import sabal as interface

    side, epochs, counts = (32, 1, (32, 8, 8)) if bench.is_small else (224, 10, (1200, 250, 4000))
    _write_photographs(Path("photos"), counts, side)
    dataset, packing = {"source": "photos", "size": side, "flip": True}, 0.0
    for model in ("test_resnet", "test_vit") if bench.is_small else ("resnet18", "vit_small_patch16_224"):
        settings = {"recipe": "finetune", "model": model, "weights": None, "average_flips": False}
        packing += sabal(dataset, range(1), bench.device, epochs=0.1, **settings).seconds["preprocess"]  # to warm up
        runs = sabal(dataset, range(1), bench.device, epochs=epochs, **settings)
        usual_loop.finetune(model, Path("photos"), side, 1, bench.device)
        seconds, network = usual_loop.finetune(model, Path("photos"), side, epochs, bench.device)
        share = sum(counts[:2]) / sum(counts)  # the usual loop does not read the test images
        yield faster(f"finetune {model}", Result(share * packing + runs.mean("train_seconds")), Result(seconds), 2)

        predictor, started = interface.load("e", bench.device), time.perf_counter()
        assert len(list(predictor.predict("photos/test"))) == counts[2]
        ours = Result(time.perf_counter() - started)
        theirs = Result(usual_loop.predict(network, Path("photos/test"), side, bench.device))
        yield faster(f"predict {model}", ours, theirs, 2)


def strong(bench: Bench) -> Goals:
    """Warm times include testing, and leave out a first run, which compiles."""
    dataset, settings = bench.dataset("cifar10"), {"recipe": "strong", "holdout": False}
    if bench.is_small:
        settings |= {"epochs": 1, "model_args": {"width": 4}}
    cold = sabal(dataset, range(1), bench.device, cold=not bench.is_small, **settings)
    runs = sabal(dataset, range(1, 3 if bench.is_small else 8), bench.device, compile=not bench.is_small, **settings)
    warm = Runs(runs.rows[1:], runs.seconds)
    testing = fmean(
        json.loads(Path(row["run_dir"], "evaluation.json").read_text())["scoring_seconds"] for row in warm.rows
    )
    ours = bench.result(warm.result.seconds + testing, warm.result.accuracy)
    ours_cold = bench.result(cold.seconds["train"] + testing, cold.result.accuracy)
    print(f"       strong: {ours} warm, {ours_cold} from the start of Python", flush=True)
    if bench.is_real:
        yield accurate("strong on CIFAR-10", ours, 0.94)
    if bench.is_small or not importlib.util.find_spec("airbench"):
        print(f"skipped: airbench {'needs a GPU' if importlib.util.find_spec('airbench') else 'is not installed'}")
        return
    theirs, theirs_cold = peer("airbench", cold.data, "cuda", 4)[0], peer("airbench", cold.data, "cuda", 1)[1]
    yield faster("strong and airbench, warm", ours, bench.result(theirs.seconds, theirs.accuracy), 2)
    yield faster("strong and airbench, cold", ours_cold, bench.result(theirs_cold.seconds, theirs_cold.accuracy), 1)


def tutorials(bench: Bench) -> Goals:
    length = {"epochs": 1} if bench.is_small else {}
    sabal(bench.dataset("mnist"), range(1), bench.device, recipe="workshop-cnn", epochs=0.01)  # to warm up
    for recipe in ["lenet"] if bench.is_small else PLAIN:
        runs = sabal(bench.dataset(TUTORIAL_DATA.get(recipe, "mnist")), range(1), bench.device, recipe=recipe, **length)
        yield faster(recipe, bench.result(runs.result.seconds, runs.result.accuracy), bench.plain_loop(recipe, runs), 5)


def seeds(bench: Bench) -> Goals:
    count = 2 if bench.is_small else 32
    runs = sabal(bench.dataset("cifar10"), range(1, count + 1), bench.device, recipe="lenet")
    each = bench.result(runs.seconds["train"] / count, runs.result.accuracy)
    yield faster(f"each of {count} seeds of lenet", each, bench.plain_loop("lenet", runs), 25)


def _write_photographs(root: Path, counts: tuple[int, int, int], side: int) -> None:
    """JPEGs of 500×375 for a side of 224, which is ImageNet's usual size."""

    def write(place: tuple[str, int]) -> None:
        split, number = place
        random = np.random.default_rng([len(split), number])
        coarse = Image.fromarray(random.integers(0, 256, (48, 64, 3), np.uint8))
        (folder := root / split / str(number % 4)).mkdir(parents=True, exist_ok=True)
        coarse.resize((side * 500 // 224, side * 375 // 224)).save(folder / f"{number}.jpg", quality=90)

    splits = zip(("train", "val", "test"), counts, strict=True)
    with ThreadPoolExecutor() as pool:
        list(pool.map(write, ((split, number) for split, count in splits for number in range(count))))


PARTS = {part.__name__: part for part in (tests, finetune, strong, tutorials, seeds)}


def _run_part(name: str, bench: Bench) -> bool:
    try:
        results = [report(*goal) for goal in PARTS[name](bench)]
        return all(results)
    except Exception:
        print(f"FAILED {name}:\n{traceback.format_exc()}", flush=True)
        return False


def _run_apart(name: str, folder: str) -> bool:
    """In a process of its own, since a CUDA error would spoil every later part."""
    options = [option for option in sys.argv[1:] if option not in PARTS]
    return subprocess.run([sys.executable, __file__, name, *options, "--in", folder]).returncode == 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    parser.add_argument("--mirror", type=Path)
    parser.add_argument("--small", action="store_true")
    parser.add_argument("--in", dest="folder", help=argparse.SUPPRESS)
    arguments, started = parser.parse_args(), time.perf_counter()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"unknown part {unknown.pop()}; choose from {', '.join(PARTS)}")
    if arguments.mirror:
        os.environ["SABAL_MIRROR"] = str(arguments.mirror.absolute())
    chosen = Bench(arguments.small, bool(arguments.mirror))
    if arguments.folder:
        os.chdir(arguments.folder)
        sys.exit(0 if _run_part(arguments.parts[0], chosen) else 1)
    with tempfile.TemporaryDirectory() as scratch:
        missed = [name for name in arguments.parts if not _run_apart(name, scratch)]
    seconds = time.perf_counter() - started
    verdict(
        (f"every part{'; not ' + ', '.join(missed) if missed else ''}", not missed),
        (f"all of it in under eight minutes: {seconds:.0f} s", seconds < _MOST_SECONDS),
    )
