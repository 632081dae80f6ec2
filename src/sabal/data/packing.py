"""Writing a packed dataset, into a folder named by its content."""

import hashlib
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from sabal.data.images.depth import Ranges
from sabal.data.sources.items import Findings
from sabal.data.packed import SPLITS, TRAIN, Pair
from sabal.files import key_of, write_csv, write_json
from sabal.records.folders import DataFolder

_BYTES_AT_ONCE = 1 << 24
_MOST_SKIPPED_SHOWN = 500  # in the report; the manifest has them all


@dataclass(frozen=True)
class Contents:
    """What is known about each row of images.npy."""

    files: list[str]
    fingerprints: list[bytes]
    labels: NDArray[np.int64]
    splits: NDArray[np.uint8]
    units: NDArray[np.int64]
    duplicates: list[Pair]
    classes: list[str]
    has_groups: bool = False
    given_splits: tuple[int, ...] = ()
    ranges: Ranges = field(default_factory=dict)
    remarks: dict[str, str] = field(default_factory=dict)  # by file
    findings: Findings = field(default_factory=Findings)


@contextmanager
def staging(parent: Path) -> Iterator[Path]:
    """A folder in which to write images.npy before its content, and so its final place, is known."""
    parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=parent, prefix=".partial-") as folder:
        yield Path(folder)


def seal(stage: Path, contents: Contents, about: dict[str, Any]) -> str:
    """Adds the other files to `stage`, moves them all into place and returns the folder's name."""
    images = np.load(stage / "images.npy", mmap_mode="r")
    labels, splits, classes = contents.labels, contents.splits, contents.classes
    np.save(stage / "labels.npy", labels)
    np.save(stage / "splits.npy", splits)
    np.save(stage / "units.npy", contents.units)
    write_json(stage / "files.json", contents.files)
    write_json(stage / "duplicates.json", contents.duplicates)
    pairs = ((contents.files[one], contents.files[other], alike) for one, other, alike in contents.duplicates)
    write_csv(stage / "duplicates.csv", ["a", "b", "similarity"], pairs)
    rows = zip(contents.files, labels.tolist(), splits.tolist(), strict=True)
    manifest = [(file, classes[label], SPLITS[split], contents.remarks.get(file, "")) for file, label, split in rows]
    manifest += [(file, label, "skipped", why) for file, label, why in contents.findings.skipped]
    write_csv(stage / "manifest.csv", ["file", "label", "split", "note"], manifest)

    arrays = hashlib.sha256(
        b"".join(contents.fingerprints) + labels.tobytes() + splits.tobytes() + contents.units.tobytes()
    )
    mean, std = _channel_statistics(images, np.flatnonzero(splits == TRAIN))
    description = about | {
        "content": key_of([arrays.hexdigest(), images.shape, classes, contents.files, mean, std, contents.ranges]),
        "manifest": key_of(manifest),
        "duplicates": key_of(contents.duplicates),
        "has_groups": contents.has_groups,
        "given_splits": [SPLITS[split] for split in contents.given_splits],
        "ranges": contents.ranges,
        "notes": contents.findings.notes,
        "skipped": contents.findings.skipped[:_MOST_SKIPPED_SHOWN],
        "classes": classes,
        "shape": images.shape[1:],
        "mean": mean,
        "std": std,
        "counts": {
            name: np.bincount(labels[splits == split], minlength=len(classes)).tolist()
            for split, name in enumerate(SPLITS)
        },
        "sizes": {file.name: file.stat().st_size for file in stage.iterdir()},
    }
    folder = DataFolder(stage.parent / key_of(description))
    folder.path.mkdir(exist_ok=True)
    # File by file, which also mends a folder that a purge has left in part.
    for file in list(stage.iterdir()):
        with file.open("rb") as written:
            os.fsync(written.fileno())
        file.replace(folder.path / file.name)
    write_json(folder.description, description)
    return folder.path.name


def _channel_statistics(images: NDArray[np.uint8], rows: NDArray[np.intp]) -> tuple[list[float], list[float]]:
    """On a scale of 0 to 1. From whole-number counts, so that every machine gets the same digits."""
    channels = images.shape[-1]
    counts = np.zeros((channels, 256), np.int64)
    step = max(1, _BYTES_AT_ONCE // images[0].nbytes)
    for start in range(0, len(rows), step):
        block = images[rows[start : start + step]].reshape(-1, images.shape[2], channels)
        # Pillow counts bytes several times as fast as NumPy, which widens them first.
        counts += np.reshape(Image.fromarray(block if channels > 1 else block[..., 0]).histogram(), counts.shape)
    levels = np.arange(256)
    mean = counts @ levels / counts.sum(1)
    std = np.sqrt(np.maximum(counts @ levels**2 / counts.sum(1) - mean**2, 0))
    return (mean / 255).tolist(), (np.maximum(std, 1) / 255).tolist()
