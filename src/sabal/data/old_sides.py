"""The sides in a study of a release that kept no file of them."""

import csv
from contextlib import suppress
from pathlib import Path

import numpy as np

from sabal.data.splits import fingerprints
from sabal.files import read_json
from sabal.records.folders import RunFolder
from sabal.records.sides import Side, as_read


def former_names(data: Path, files: list[str], pictures: list[bytes]) -> list[str]:
    """As the old manifest has them. It holds no hashes, so an image that was renamed since is known by its pixels."""
    with suppress(FileNotFoundError, ValueError):
        names = map(as_read, read_json(data / "files.json"))
        old = dict(zip(names, fingerprints(np.asarray(np.load(data / "images.npy", mmap_mode="r"))), strict=True))
        name_of = {picture: name for name, picture in old.items()}
        return [
            file if old.get(file) == picture else name_of.get(picture, file)
            for file, picture in zip(files, pictures, strict=True)
        ]
    return files


def sides_in_runs(runs: list[RunFolder], files: list[str]) -> list[Side | None]:
    """Without the old cache. A run names its test images, but its validation images only by their rows."""
    tested: list[str] = []
    for run in runs:
        with run.predictions.open(newline="", encoding="utf-8-sig", errors="replace") as table:
            tested = [as_read(row.get("file") or "") for row in csv.DictReader(table)]
        with suppress(FileNotFoundError, KeyError, IndexError), np.load(run.probabilities) as stored:
            if [files[row] for row in stored["test_rows"]] == tested:  # so the rows are still the same images
                held = dict.fromkeys(tested, "test") | {files[row]: "val" for row in stored["val_rows"]}
                return [Side(file, held.get(file, "train")) for file in files]
    held = dict.fromkeys(tested, "test")
    return [Side(file, "test") if file in held else None for file in files]
