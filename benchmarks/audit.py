"""Plants duplicates and wrong labels in CIFAR-10 and the coffee leaves, and times the audit. Needs cleanlab.

    python benchmarks/audit.py LEAVES [FOLDER]

LEAVES holds leaf/ and dataset.csv. The study is kept in FOLDER, if one is given.
"""

import csv
import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from cleanlab.filter import find_label_issues
from harness import SNAKEMAKE, timed, verdict
from planting import with_copies, with_wrong_labels

from sabal.data.duplicates.search import find_duplicates
from sabal.data.packed import TEST, Dataset
from sabal.data.splits import fingerprints, units_of
from sabal.runtime.jobs import available_cores
from sabal.statistics.suspects import Opinions

COPIES = {"cifar10": 1200, "leaves": 300}
RECIPES = {"cifar10": "fast", "leaves": "probe"}
WRONG = 0.05
SEED = 2027


def run(study: Path, datasets: dict, experiments: dict) -> list[dict[str, str]]:
    (study / "config.yaml").write_text(json.dumps({"datasets": datasets, "experiments": experiments}))
    timed(*SNAKEMAKE, "--directory", study)
    with (study / "results/summary.csv").open() as summary:
        return list(csv.DictReader(summary))


def duplicates_found(name: str, data: Dataset) -> bool:
    """A pair is right if planting made it, or if the images that it comes from were a pair already."""
    images, planted = with_copies(data.images, COPIES[name], SEED)
    found = {pair[:2] for pair in find_duplicates(images, fingerprints(images))}
    source = {copy: original for original, copy in planted}
    added = [(source.get(one, one), source[other]) for one, other in found if other in source]
    recall = len(found & set(planted)) / len(planted)
    precision = np.mean([data.units[one] == data.units[other] for one, other in added])
    print(f"{name}: {recall:.1%} of {len(planted):,} copies found; {precision:.1%} of the pairs with a copy are right")
    return recall >= 0.95 and precision >= 0.9


def wrong_labels_found(name: str, data: Dataset, study: Path) -> bool:
    given = with_wrong_labels(data.labels, WRONG, SEED)
    parts = {"train": data.splits != TEST, "test": data.splits == TEST}
    if not (file := study / f"{name}.npz").exists():
        np.savez(
            file,
            **{f"{part}_images": data.images[rows] for part, rows in parts.items()},
            **{f"{part}_labels": given[rows] for part, rows in parts.items()},
        )
    _, *folds = run(study, {name: {"source": file.name}}, {"e": {"recipe": RECIPES[name], "folds": 5}})
    answers = [np.load(study / fold["run_dir"] / "probabilities.npz") for fold in folds]
    rows, probabilities = (np.concatenate([each[array] for each in answers]) for array in ("val_rows", "val"))
    labels, truth = given[parts["train"]][rows], data.labels[parts["train"]][rows]
    ours, met = Opinions.of(labels, probabilities).suspects(), True
    for ranking in ("self_confidence", "normalized_margin", "confidence_weighted_entropy"):
        theirs = find_label_issues(labels, probabilities, return_indices_ranked_by=ranking, n_jobs=1)
        length = min(len(ours), len(theirs))
        our_hits, their_hits = (np.sum((labels != truth)[listed[:length]]) for listed in (ours, theirs))
        print(
            f"{name}: of {np.sum(labels != truth):,} wrong labels, the first {length:,} of sabal's {len(ours):,} hold "
            f"{our_hits:,}, and of cleanlab's {len(theirs):,} by {ranking} {their_hits:,}"
        )
        met &= our_hits >= their_hits
    return met


def seconds_for(images: np.ndarray) -> float:
    prints = fingerprints(images)
    started = time.perf_counter()
    units_of(prints, find_duplicates(images, prints, available_cores()), 0)
    return time.perf_counter() - started


def main(leaves: Path, study: Path) -> None:
    table = {"file": str(leaves / "dataset.csv"), "image": "id", "label": "predominant_stress"}
    datasets = {"cifar10": {"source": "cifar10"}, "mnist": {"source": "mnist"}}
    datasets["leaves"] = {"source": str(leaves / "leaf"), "labels": table, "size": [128, 256]}
    rows = run(study, datasets, {"e": {"recipe": "fast", "epochs": 0.1}})
    packed = {row["dataset"]: Dataset.open(study / row["data_dir"]) for row in rows}
    for name, data in packed.items():
        pairs = np.array([pair[:2] for pair in data.duplicates()], int).reshape(-1, 2)
        across = pairs[(data.splits[pairs] == TEST).sum(1) == 1]
        leaked = len(set(across[data.splits[across] == TEST].tolist()))
        print(
            f"untouched {name}: {len(pairs):,} pairs; {leaked:,} test images are paired with one outside the test set"
        )

    mnist = min(seconds_for(packed["mnist"].images) for _ in range(3))
    cifar = packed["cifar10"].images
    turned = np.concatenate([np.rot90(cifar, turns, (1, 2))[:, ::side] for turns in range(4) for side in (1, -1)])
    small, large = seconds_for(cifar[:48_000]), seconds_for(turned)
    print(f"MNIST: {mnist:.2f} s; 48,000 images of CIFAR-10: {small:.1f} s; {len(turned):,}: {large:.1f} s")
    verdict(
        ("at most 3 s on MNIST", mnist <= 3),
        ("ten times the images take at most 15 times as long", large <= 15 * small),
        *((f"{name}: 95% of copies at 90% precision", duplicates_found(name, packed[name])) for name in COPIES),
        *(
            (f"{name}: as many wrong labels as cleanlab", wrong_labels_found(name, packed[name], study))
            for name in COPIES
        ),
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]).absolute(), Path(sys.argv[2] if len(sys.argv) > 2 else scratch).absolute())
