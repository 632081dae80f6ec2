"""Each command and each stage on the sample, CIFAR-10 and the coffee leaves, and on ten times as many images.

    python benchmarks/commands.py LEAVES [--largest]

LEAVES holds leaf/ and dataset.csv. --largest adds ten times CIFAR-10 and the leaves, and 1,000 finished runs, which
take ten minutes more.
"""

import argparse
import csv
import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
from harness import measure, timed, verdict
from PIL import Image

from sabal.data.packed import Dataset

SABAL = Path(sys.executable).with_name("sabal")


def usual(*arguments: str, cwd: Path) -> float:
    """The median seconds of a command, which may fail."""
    seconds = []
    for _ in range(5):
        started = time.perf_counter()
        subprocess.run([SABAL, *arguments], cwd=cwd, capture_output=True, check=False)
        seconds.append(time.perf_counter() - started)
    return median(seconds)


def configure(study: Path, dataset: dict, **experiment: object) -> None:
    config = {"datasets": {"d": dataset}, "experiments": {"e": {"recipe": "fast"} | experiment}}
    (study / "config.yaml").write_text(json.dumps(config))


def variant(image: Image.Image, number: int) -> Image.Image:
    """One of ten forms that are not each other's duplicates."""
    return image.rotate(9 * number, Image.Resampling.BILINEAR)


def tenfold_arrays(study: Path) -> Path:
    [data] = map(Dataset.open, study.glob("cache/data/*"))
    images = [variant(Image.fromarray(image.squeeze()), n) for n in range(10) for image in data.images]
    np.savez(file := study.with_suffix(".npz"), images=np.array(images), labels=np.tile(data.labels, 10))
    return file


def leaves_by_class(leaves: Path, folder: Path, times: int) -> Path:
    with (leaves / "dataset.csv").open() as table:
        for row in csv.DictReader(table):
            (home := folder / row["predominant_stress"]).mkdir(parents=True, exist_ok=True)
            shutil.copy(original := leaves / f"leaf/{row['id']}.jpg", home)
            for number in range(1, times):
                variant(Image.open(original), number).save(home / f"{row['id']}-{number}.jpg")
    return folder


def whole_study(study: Path, source: str | Path, picture: Path) -> None:
    seconds = {"init": timed(SABAL, "init", study, "--data", source)}
    configure(study, {"source": str(source)} | ({"size": [128, 256]} if Path(source).is_dir() else {}))
    seconds |= {stage: spent for stage, spent in measure(study)[0].items() if stage != "predict"}
    commands = {"run again": ["run"], "clean": ["clean"], "predict": ["predict", "e", picture]}
    seconds |= {name: timed(SABAL, *words, cwd=study) for name, words in commands.items()}
    seconds["status"] = timed(SABAL, "status", cwd=study)
    seconds["sabal evaluate"] = timed(SABAL, "evaluate", "e", source, cwd=study)
    seconds["export"] = timed(SABAL, "export", "e", "e.onnx", cwd=study)
    print(f"{study.name}:", ", ".join(f"{name} {spent:.1f}" for name, spent in seconds.items()), flush=True)


def main(scratch: Path, leaves: Path, largest: bool) -> None:
    Image.new("RGB", (64, 64)).save(picture := scratch / "picture.png")
    whole_study(sample := scratch / "sample", "fashion-sample", picture)
    helping = usual("--help", cwd=sample)
    configure(sample, {"source": "fashion-sample"}, epoch=1)
    refusing = usual("run", cwd=sample)
    planning, rates = {}, [n / 100_000 for n in range(1, 1001)]
    for count in (1, 1000):
        configure(sample, {"source": "fashion-sample"}, grid={"lr": rates[:count]})
        timed(SABAL, "run", "--dry-run", cwd=sample)
        planning[count] = usual("run", "--dry-run", cwd=sample)
    if largest:
        few = {"source": "fashion-sample", "classes": ["Bag", "Coat"]}
        configure(many := shutil.copytree(sample, scratch / "many"), few, recipe="mlp", epochs=0.1, grid={"lr": rates})
        timed(SABAL, "run", cwd=many)
    showing = usual("status", cwd=many if largest else sample)
    whole_study(scratch / "sample × 10", tenfold_arrays(sample), picture)
    whole_study(scratch / "cifar10", "cifar10", picture)
    if largest:
        whole_study(scratch / "cifar10 × 10", tenfold_arrays(scratch / "cifar10"), picture)
    for times in (1, 10) if largest else (1,):
        whole_study(scratch / f"leaves × {times}", leaves_by_class(leaves, scratch / "photos", times), picture)
        shutil.rmtree(scratch / "photos")
    verdict(
        (f"--help in under 0.3 s: {helping:.2f} s", helping < 0.3),
        (f"status of {'1,000 runs' if largest else 'one run'} in under 1 s: {showing:.2f} s", showing < 1),
        (f"a config's mistake in under 2 s: {refusing:.2f} s", refusing < 2),
        (
            f"1,000 runs planned in under 15 s: {planning[1000]:.1f} s, and one in {planning[1]:.1f} s",
            planning[1000] < 15,
        ),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("leaves", type=Path)
    parser.add_argument("--largest", action="store_true")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder), arguments.leaves.absolute(), arguments.largest)
