"""Writing a packed dataset, into a folder named by its content."""

import hashlib
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from sabal.config.tasks import SINGLE_LABEL
from sabal.data.images.showing import are_grey
from sabal.data.packed import SPLITS, TEST, TRAIN, Pair
from sabal.data.sources.items import UNCHOSEN, Findings, by_cause
from sabal.files import key_of, sync, write_csv, write_json
from sabal.problems.kinds import PROBLEMS
from sabal.problems.problem import Problem, Targets
from sabal.records.datasets import Counts, DatasetRecord, PixelFormat, Units
from sabal.records.folders import DataFolder
from sabal.records.seals import write_seal
from sabal.records.sides import Side

_BYTES_AT_ONCE = 1 << 24
_MOST_SKIPPED_SHOWN = 500  # in the report; the manifest has them all


@dataclass(frozen=True)
class Contents:
    """What is known about each row of images.npy."""

    files: list[str]
    fingerprints: list[bytes]
    labels: Targets
    splits: NDArray[np.uint8]
    units: NDArray[np.int64]
    duplicates: list[Pair]
    classes: list[str]
    task: str = SINGLE_LABEL
    target_units: Units = field(default_factory=Units)
    summary: str = ""  # of its labels, for the terminal
    has_groups: bool = False
    given_splits: tuple[int, ...] = ()
    format: PixelFormat = field(default_factory=PixelFormat)
    remarks: dict[str, str] = field(default_factory=dict)  # by file
    metadata: dict[str, list[str]] = field(default_factory=dict)  # by column
    findings: Findings = field(default_factory=Findings)
    sides: list[Side] = field(default_factory=list)  # for results/splits


def move_into_place(stage: Path, contents: Contents, credit: str) -> DataFolder:
    """`stage` holds images.npy, and lies beside the folder that its content will name."""
    images = np.load(stage / "images.npy", mmap_mode="r")
    labels, splits, classes = contents.labels, contents.splits, contents.classes
    np.save(stage / "labels.npy", labels)
    np.save(stage / "splits.npy", splits)
    np.save(stage / "units.npy", contents.units)
    write_json(stage / "files.json", contents.files)
    write_json(stage / "metadata.json", contents.metadata)
    write_json(stage / "duplicates.json", contents.duplicates)
    pairs = ((contents.files[one], contents.files[other], alike) for one, other, alike in contents.duplicates)
    write_csv(stage / "duplicates.csv", ["a", "b", "similarity"], pairs)
    problem = PROBLEMS[contents.task](classes)
    rows = zip(contents.files, problem.in_cells(labels), splits.tolist(), strict=True)
    manifest = [(file, label, SPLITS[split], contents.remarks.get(file, "")) for file, label, split in rows]
    manifest += [(file, label, "skipped", why) for file, label, why in contents.findings.skipped]
    write_csv(stage / "manifest.csv", ["file", "label", "split", "note"], manifest)

    mean, std, has_grey = _channel_statistics(images, np.flatnonzero(splits == TRAIN))
    pixel_format = replace(contents.format, has_grey=has_grey)
    form = [contents.task, images.shape[1:], classes, contents.target_units, mean, std, pixel_format]
    left_out = {cause: len(files) for cause, files in by_cause(contents.findings.skipped).items()}
    left_out |= {UNCHOSEN: contents.findings.unchosen} if contents.findings.unchosen else {}
    record = DatasetRecord(
        task=contents.task,
        classes=classes,
        units=contents.target_units,
        shape=list(images.shape[1:]),
        mean=mean,
        std=std,
        format=pixel_format,
        counts=counts_of(problem, labels, splits),
        images=np.bincount(splits, minlength=len(SPLITS)).tolist(),
        has_groups=contents.has_groups,
        given_splits=[SPLITS[split] for split in contents.given_splits],
        credit=credit,
        notes=contents.findings.notes,
        skipped=contents.findings.skipped[:_MOST_SKIPPED_SHOWN],
        left_out=left_out,
        training_key=key_of([form, _hash_of_rows(contents, np.flatnonzero(splits != TEST))]),
        content_key=key_of([form, _hash_of_rows(contents, np.arange(len(splits))), contents.files]),
        audit_key=key_of([manifest, contents.duplicates, contents.metadata]),
    )
    write_json(DataFolder(stage).record, record)
    folder, names = DataFolder(stage.parent / key_of(record)), sorted(file.name for file in stage.iterdir())
    folder.path.mkdir(exist_ok=True)
    for name in names:  # file by file, which also mends a folder that a purge has left in part
        sync(stage / name)
        (stage / name).replace(folder.path / name)
    write_seal(folder.seal, [folder.path / name for name in names])
    return folder


def counts_of(problem: Problem, labels: Targets, splits: NDArray[np.uint8]) -> Counts:
    return Counts(*(problem.counts(labels[splits == split]) for split in range(len(SPLITS))))


def _hash_of_rows(contents: Contents, rows: NDArray[np.intp]) -> str:
    units = np.unique(contents.units[rows], return_inverse=True)[1]  # their order, whatever other rows there are
    pictures = b"".join(contents.fingerprints[row] for row in rows.tolist())
    arrays = (contents.labels[rows], contents.splits[rows], units)
    return hashlib.sha256(pictures + b"".join(array.tobytes() for array in arrays)).hexdigest()


def _channel_statistics(images: NDArray[np.uint8], rows: NDArray[np.intp]) -> tuple[list[float], list[float], bool]:
    """Means and deviations from 0 to 1, by whole-number counts so that every machine gets the same digits.

    Also whether any of the images is grey.
    """
    channels = images.shape[-1]
    counts, has_grey = np.zeros((channels, 256), np.int64), channels == 1
    step = max(1, _BYTES_AT_ONCE // images[0].nbytes)
    for start in range(0, len(rows), step):
        block = images[rows[start : start + step]]
        has_grey = has_grey or (channels == 3 and bool(are_grey(block).any()))
        tall = block.reshape(-1, images.shape[2], channels)
        # Pillow counts bytes several times as fast as NumPy, which widens them first.
        parts = [tall] if channels == 3 else np.moveaxis(tall, 2, 0)
        counts += np.reshape([Image.fromarray(part).histogram() for part in parts], counts.shape)
    levels = np.arange(256)
    mean = counts @ levels / counts.sum(1)
    std = np.sqrt(np.maximum(counts @ levels**2 / counts.sum(1) - mean**2, 0))
    return (mean / 255).tolist(), (np.maximum(std, 1) / 255).tolist(), has_grey
