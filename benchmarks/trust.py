"""Calibration, unfamiliar images, look-alikes and the speed of predicting, with the default settings.

python benchmarks/trust.py FOLDER [--leaves STUDY]

FOLDER keeps the studies, and a sheet of CIFAR-10's closest look-alikes to judge by eye. STUDY is a finished study of
the coffee leaves with the experiment `best`. With SABAL_MIRROR naming a folder by its full path, no network is used.
"""

import argparse
import csv
import json
import math
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path
from unittest.mock import patch

import numpy as np
from harness import SNAKEMAKE, small_pngs, timed, verdict
from PIL import Image

import sabal
from sabal.config.catalogue import CATALOGUE, hosts_of
from sabal.data.packed import Dataset
from sabal.data.sources.built_in import read_built_in
from sabal.data.sources.download import download_built_in
from sabal.parallel import available_cores
from sabal.records.evaluations import Evaluation
from sabal.records.folders import RunFolder
from sabal.records.storage import read_record
from sabal.records.work import AfterTraining, Allotment, FindLookAlikes, Job
from sabal.stages.look_alikes import find_look_alikes

Goals = Iterator[tuple[str, bool]]
SABAL = Path(sys.executable).with_name("sabal")


def studied(folder: Path, source: str) -> float:
    folder.mkdir(parents=True, exist_ok=True)
    config = {"datasets": {"d": {"source": source}}, "experiments": {"quick": {"recipe": "fast"}}}
    (folder / "config.yaml").write_text(json.dumps(config))
    return timed(*SNAKEMAKE, "--directory", folder)


def trusted(name: str, run: Path, other: str) -> Goals:
    evaluation = read_record(Evaluation, run / "evaluation.json")
    test, confidence = evaluation.test, evaluation.calibration.mean_confidence
    allowed = max(0.02, 1.96 * math.sqrt(test.accuracy * (1 - test.accuracy) / test.images))
    yield (
        f"{name}: confidence {confidence:.1%}, accuracy {test.accuracy:.1%}",
        abs(confidence - test.accuracy) <= allowed,
    )
    own, others = evaluation.unfamiliar / test.images, unfamiliar_share(run, other)
    yield (
        f"{name}: {own:.1%} of its test images are unfamiliar, and {others:.1%} of {other}",
        own < 0.05 and others > 0.8,
    )


def unfamiliar_share(run: Path, dataset: str, count: int = 500) -> float:
    download_built_in(dataset, hosts_of(dataset, os.environ.get("SABAL_MIRROR")), folder := Path("downloads", dataset))
    images = read_built_in(CATALOGUE[dataset], folder)["test"][0][:count]
    return float(np.mean([each.unfamiliar for each in sabal.load(run).predict(images)]))


def look_alikes(study: Path, whole: float) -> Goals:
    [data] = map(Dataset.open, study.glob("cache/data/*"))
    rows = {file: row for row, file in enumerate(data.files())}
    with (study / "results/look-alikes/d.csv").open() as table:
        pairs = [
            np.hstack([data.images[rows[each["a"]]], data.images[rows[each["b"]]]]) for each in csv.DictReader(table)
        ]
    framed = np.pad(pairs[:300], ((0, 0), (0, 6), (0, 10), (0, 0)), constant_values=255)
    Image.fromarray(np.vstack([np.hstack(line) for line in np.split(framed, 20)])).save("look-alikes.png")

    with chdir(study):
        jobs = [read_record(Job[AfterTraining], file) for file in Path(".sabal/jobs").glob("evaluate-*.work")]
        work = next(each for job in jobs for each in job.work if isinstance(each, FindLookAlikes))
        with patch("sabal.models.closest._MOST_PAIRS", math.inf):
            exact = partners(work)
        started = time.perf_counter()
        found = partners(work)
        seconds = time.perf_counter() - started
    yield f"look-alikes: {seconds:.1f} s of the study's {whole:.1f}", seconds <= (whole - seconds) / 5
    agrees = [found[test] == partner for test, partner in exact.items()]
    of_all, of_closest = np.mean(agrees), np.mean(agrees[:1000])
    yield f"look-alikes: {of_all:.1%} are exact, and {of_closest:.1%} of the closest 1,000", of_closest >= 0.99


def partners(work: FindLookAlikes) -> dict[int, int]:
    """By test image, the closest first."""
    find_look_alikes(work, Allotment(available_cores(), "cpu"))
    pairs = np.load(RunFolder(work.run).look_alikes)
    return dict(zip(pairs["a"].tolist(), pairs["b"].tolist(), strict=True))


def predicting(model: Path) -> Goals:
    """Beside the same network as training left it, which measures no distances."""
    small_pngs(images := Path("many").absolute(), 100_000)
    one = next(images.rglob("*.png"))
    script = "import sabal, sys, time; model = sabal.load(sys.argv[1]); started = time.time(); "
    script += "list(model.predict(sys.argv[2])); print(time.time() - started)"

    def from_python(file: Path, path: Path) -> float:
        return float(subprocess.check_output([sys.executable, "-c", script, file, path]))

    def from_command(file: Path, path: Path) -> float:
        return timed(SABAL, "predict", file, path)

    for how, way in (("the command", from_command), ("Python, once loaded", from_python)):
        for what, path in (("one image", one), ("100,000 images", images)):
            files = (model, model.with_stem("trained"))
            finished, plain = np.min([[way(file, path) for file in files] for _ in range(2)], axis=0)
            yield f"{what} from {how}: {finished:.3f} s against {plain:.3f}", finished <= 1.1 * plain + 0.005


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=lambda name: Path(name).absolute())
    parser.add_argument("--leaves", type=lambda name: Path(name).absolute())
    parser.add_argument("--no-predicting", action="store_true", help="leave out the times of predicting")
    arguments = parser.parse_args()
    arguments.folder.mkdir()
    os.chdir(arguments.folder)
    studied(clothes := Path("clothes").absolute(), "fashion-mnist")
    seconds = studied(cifar := Path("cifar").absolute(), "cifar10")
    quick = "results/models/d/quick"
    goals = [*trusted("Fashion-MNIST", clothes / quick, "mnist"), next(trusted("CIFAR-10", cifar / quick, "mnist"))]
    goals += look_alikes(cifar, seconds)
    if arguments.leaves:
        goals += trusted("the leaves", next(arguments.leaves.glob("results/models/*/best")), "cifar10")
    if not arguments.no_predicting:
        goals += predicting(cifar / quick / "model.safetensors")
    verdict(*goals)
