"""The preprocess stage."""

from pathlib import Path

import numpy as np

from sabal.data.built_in import read_built_in
from sabal.data.packed import SPLITS, TEST
from sabal.data.packing import Contents, seal, staging
from sabal.data.splits import fingerprints, split
from sabal.files import write_json
from sabal.jobs import Task
from sabal.progress import log
from sabal.study.catalogue import CATALOGUE


def preprocess(task: Task, threads: int) -> None:
    preparation = task["preparation"]
    dataset, classes = CATALOGUE[preparation["source"]], preparation["classes"]
    renumber = np.array([classes.index(name) if name in classes else -1 for name in dataset.classes], np.int64)
    parts = read_built_in(dataset, Path(task["downloads"]))
    kept = {name: np.flatnonzero(renumber[labels] >= 0) for name, (_, labels) in parts.items()}
    images = np.ascontiguousarray(np.concatenate([parts[name][0][rows] for name, rows in kept.items()]))
    labels = renumber[np.concatenate([parts[name][1][rows] for name, rows in kept.items()])]
    files = [f"{name}/{row}" for name, rows in kept.items() for row in rows]

    prints = fingerprints(images)
    train = len(kept["train"])
    splits = np.full(len(files), TEST, np.uint8)
    splits[:train] = split(prints[:train], labels[:train].tolist(), preparation["val"], 0, preparation["seed"])
    with staging(Path(task["parent"])) as stage:
        np.save(stage / "images.npy", images)
        folder = seal(stage, Contents(files, prints, labels, splits, classes), {"credit": dataset.credit})
    write_json(Path(task["pointer"]), folder)
    counts = ", ".join(f"{np.sum(splits == number):,} {name}" for number, name in enumerate(SPLITS))
    log.info(f"{task['name']}: {len(classes)} classes; {counts}")
