"""The built-in datasets, from their own file formats."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sabal.config.catalogue import BuiltIn, Part
from sabal.config.study import Packing
from sabal.data.duplicates.search import find_duplicates
from sabal.data.images.decoding import Preparation, decode
from sabal.data.packed import TEST
from sabal.data.packing import Contents
from sabal.data.sources.items import Item, Location
from sabal.data.splits import fingerprint, fingerprints, split, units_of
from sabal.errors import Purged, some
from sabal.files import file_sha256, require_space

Labelled = tuple[NDArray[np.uint8], NDArray[np.uint8]]  # images as N × height × width × channels, and labels


def is_intact(folder: Path, part: Part) -> bool:
    return (folder / part.name).exists() and file_sha256(folder / part.name) == part.sha256


def pack_built_in(dataset: BuiltIn, folder: Path, wanted: Packing, file: Path, threads: int) -> Contents:
    """Writes the images to `file`, and returns what goes with it."""
    renamed = wanted.renaming(dataset.classes)
    classes = list(dict.fromkeys(renamed.values()))
    renumber = np.array([classes.index(renamed[name]) if name in renamed else -1 for name in dataset.classes], np.int64)
    parts = read_built_in(dataset, folder)
    kept = {name: np.flatnonzero(renumber[labels] >= 0) for name, (_, labels) in parts.items()}
    images = np.ascontiguousarray(np.concatenate([parts[name][0][rows] for name, rows in kept.items()]))
    labels = renumber[np.concatenate([parts[name][1][rows] for name, rows in kept.items()])]
    files = [f"{name}/{row}" for name, rows in kept.items() for row in rows]

    prints = fingerprints(images)
    duplicates = find_duplicates(images, prints, threads)
    train = len(kept["train"])
    names = prints[:train] + [b"\xff" * 16 + each for each in prints[train:]]  # so that no test image ranks a unit
    units = units_of(names, duplicates, wanted.seed)
    splits = np.full(len(files), TEST, np.uint8)
    splits[:train] = split(units[:train], labels[:train].tolist(), wanted.val or 0, 0)
    if wanted.size:
        prints = _save_resized(images, wanted.size, file)
    else:
        np.save(file, images)
    summary = f"in {len(classes)} classes: {some(classes)}"
    return Contents(files, prints, labels, splits, units, duplicates, classes, summary=summary, given_splits=(TEST,))


def test_items(dataset: BuiltIn, folder: Path, wanted: Packing, scratch: Path) -> list[Item]:
    images, labels = read_built_in(dataset, folder)["test"]
    np.save(file := scratch / "test.npy", images)
    renamed, names = wanted.renaming(dataset.classes), [dataset.classes[label] for label in labels.tolist()]
    return [
        Item(f"test/{row}", Location(str(file), row=row), renamed[name])
        for row, name in enumerate(names)
        if name in renamed
    ]


def _save_resized(images: NDArray[np.uint8], size: list[int], file: Path) -> list[bytes]:
    (height, width), channels = size, images.shape[3]
    require_space(file.parent, len(images) * height * width * channels, f"packing at {height}×{width}")
    resized = np.lib.format.open_memmap(file, "w+", np.uint8, (len(images), height, width, channels))
    for row, image in enumerate(images):
        resized[row] = decode(image, Preparation(height, width, channels)).pixels
    resized.flush()
    return [fingerprint(image) for image in resized]


def read_built_in(dataset: BuiltIn, folder: Path) -> dict[str, Labelled]:
    """The official `train` and `test` sets."""
    for part in dataset.parts:
        if not is_intact(folder, part):
            raise Purged(f"{folder / part.name} is missing or damaged, perhaps after a purge")
    files = [np.fromfile(folder / part.name, np.uint8) for part in dataset.parts]
    if dataset.layout == "cifar":
        return {"train": _cifar(np.concatenate(files[:-1])), "test": _cifar(files[-1])}
    return {"train": _idx(*files[:2]), "test": _idx(*files[2:])}


def _idx(images: NDArray[np.uint8], labels: NDArray[np.uint8]) -> Labelled:
    return images[16:].reshape(-1, 28, 28, 1), labels[8:]


def _cifar(content: NDArray[np.uint8]) -> Labelled:
    records = content.reshape(-1, 1 + 3 * 32 * 32)
    return records[:, 1:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1), records[:, 0]
