"""Plants duplicates and wrong labels in CIFAR-10 and the coffee leaves, and times the audit. Needs cleanlab.

    python benchmarks/audit.py LEAVES [FOLDER]

LEAVES holds leaf/ and dataset.csv. The study is kept in FOLDER, if one is given.
"""

import csv
import json
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from cleanlab.filter import find_label_issues
from harness import SNAKEMAKE, timed, verdict
from planting import (
    RETOUCHES,
    Change,
    cropped,
    cropped_and_recoloured,
    cropped_and_turned,
    cropped_less,
    mirrored,
    turned,
    with_copies,
    with_wrong_labels,
)

from sabal.data.duplicates.search import find_duplicates
from sabal.data.packed import TEST, Dataset
from sabal.data.splits import fingerprints, units_of
from sabal.problems.single_label import SingleLabel
from sabal.runtime.jobs import available_cores

COPIES = {"cifar10": 1200, "leaves": 300}
# Each kind of copy, and the shares of them that must be found and of the pairs that must be right, if it has a goal.
KINDS = {
    "retouched": (RETOUCHES, 0.95, 0.9),
    "mirrored": ([mirrored], 0.9, 0.95),
    "turned": ([turned], 0.9, 0.95),
    "cropped to 80%": ([cropped], 0.9, 0.95),
    "cropped less": ([cropped_less], 0, 0),
    "cropped and turned": ([cropped_and_turned], 0, 0),
    "cropped and recoloured": ([cropped_and_recoloured], 0, 0),
}
RECIPES = {"cifar10": "fast", "leaves": "probe"}
WRONG = 0.05
SEED = 2027


def run(study: Path, datasets: dict, experiments: dict) -> list[dict[str, str]]:
    (study / "config.yaml").write_text(json.dumps({"datasets": datasets, "experiments": experiments}))
    timed(*SNAKEMAKE, "--directory", study)
    with (study / "results/summary.csv").open() as summary:
        return list(csv.DictReader(summary))


def copies_found(
    title: str, originals: np.ndarray, units: np.ndarray, count: int, changes: Sequence[Change]
) -> tuple[float, float]:
    """Recall and precision. A pair is right if planting made it, or if the images that it comes from were in one
    of the `units` already."""
    images, planted = with_copies(originals, count, SEED, changes)
    found = {pair[:2] for pair in find_duplicates(images, fingerprints(images), available_cores())}
    source = {copy: original for original, copy in planted}
    added = [(source.get(one, one), source[other]) for one, other in found if other in source]
    recall = len(found & set(planted)) / len(planted)
    precision = np.mean([units[one] == units[other] for one, other in added])
    print(f"{title}: {recall:.1%} of {count:,} copies found; {precision:.1%} of the pairs with a copy are right")
    return recall, precision


def goals_for_copies(name: str, images: np.ndarray, units: np.ndarray) -> Iterator[tuple[str, bool]]:
    for kind, (changes, least_recall, least_precision) in KINDS.items():
        recall, precision = copies_found(f"{name}, {kind}", images, units, COPIES[name], changes)
        if least_recall:
            goal = f"{name}, {kind}: {least_recall:.0%} of copies at {least_precision:.0%} precision"
            yield goal, recall >= least_recall and precision >= least_precision


def with_two_labels(data: Dataset) -> list[set[str]]:
    """The two classes of each pair that has two."""
    classes = ({data.record.classes[data.labels[row]] for row in pair[:2]} for pair in data.duplicates())
    return [both for both in classes if len(both) == 2]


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
    ours, met = SingleLabel(data.classes).suspects([(labels, probabilities)]).positions, True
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
    datasets["fashion"] = {"source": "fashion-mnist"}
    datasets["leaves"] = {"source": str(leaves / "leaf"), "labels": table, "size": [128, 256]}
    rows = run(study, datasets, {"e": {"recipe": "fast", "epochs": 0.1}})
    packed = {row["dataset"]: Dataset.open(study / row["data_dir"]) for row in rows}
    for name, data in packed.items():
        pairs = np.array([pair[:2] for pair in data.duplicates()], int).reshape(-1, 2)
        across = pairs[(data.splits[pairs] == TEST).sum(1) == 1]
        leaked = len(set(across[data.splits[across] == TEST].tolist()))
        print(
            f"untouched {name}: {len(pairs):,} pairs, {len(with_two_labels(data)):,} with two labels; "
            f"{leaked:,} test images are paired with one outside the test set"
        )
    for name in ("mnist", "fashion"):  # which have no goal but to show what plain grey pictures lose
        for kind in ("mirrored", "cropped to 80%"):
            copies_found(f"{name}, {kind}", packed[name].images, packed[name].units, 1200, KINDS[kind][0])
    grey = packed["cifar10"].images.mean(3, np.float32, keepdims=True).round().astype(np.uint8)
    copies_found("cifar10 in grey, cropped to 80%", grey, packed["cifar10"].units, 1200, [cropped])

    mnist = min(seconds_for(packed["mnist"].images) for _ in range(3))
    cifar = packed["cifar10"].images
    # Rolled by eighths of a side, which is too far for them to be each other's copies.
    rolled = np.concatenate([np.roll(cifar, (4 * step, 12 * step), (1, 2)) for step in range(8)])
    small, large = seconds_for(cifar[:48_000]), seconds_for(rolled)
    print(f"MNIST: {mnist:.2f} s; 48,000 images of CIFAR-10: {small:.1f} s; {len(rolled):,}: {large:.1f} s")
    verdict(
        ("at most 3 s on MNIST", mnist <= 3),
        ("ten times the images take at most 15 times as long", large <= 15 * small),
        ("MNIST's sixes and nines stay apart", {"6", "9"} not in with_two_labels(packed["mnist"])),
        *(goal for name in COPIES for goal in goals_for_copies(name, packed[name].images, packed[name].units)),
        *(
            (f"{name}: as many wrong labels as cleanlab", wrong_labels_found(name, packed[name], study))
            for name in COPIES
        ),
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]).absolute(), Path(sys.argv[2] if len(sys.argv) > 2 else scratch).absolute())
