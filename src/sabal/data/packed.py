"""Reading a packed dataset. After preprocessing, nothing opens a source image."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sabal.errors import SabalError
from sabal.files import read_json
from sabal.records.folders import DataFolder

SPLITS = ("train", "val", "test")
TRAIN, VAL, TEST = range(3)
Rows = NDArray[np.intp]


class Pair(NamedTuple):
    """Two rows that hold the same picture, or nearly."""

    one: int
    other: int
    similarity: float  # 1 only for the same pixels


@dataclass(frozen=True)
class Dataset:
    folder: Path
    about: dict[str, Any]
    images: NDArray[np.uint8]  # N × height × width × channels, mapped from the file
    labels: NDArray[np.int64]  # positions in `classes`
    splits: NDArray[np.uint8]  # positions in SPLITS
    units: NDArray[np.int64]  # the same for the images of a group and for duplicates; numbered in a seeded order

    @classmethod
    def open(cls, path: Path) -> "Dataset":
        folder = DataFolder(path)
        if not folder.is_complete():
            raise SabalError(f"files are missing from {path}, perhaps after a purge; run again to restore them")
        images = np.asarray(np.load(path / "images.npy", mmap_mode="r"))
        arrays = (np.load(path / f"{name}.npy") for name in ("labels", "splits", "units"))
        return cls(path, read_json(folder.description), images, *arrays)

    @property
    def classes(self) -> list[str]:
        return list(self.about["classes"])

    def rows(self, *splits: int) -> Rows:
        return np.flatnonzero(np.isin(self.splits, splits))

    def examples(self) -> Rows:
        """The test images that the report shows: the same for every model, and not chosen to flatter any."""
        return np.random.default_rng(0).permutation(self.rows(TEST))[:6]

    def files(self) -> list[str]:
        return list(read_json(self.folder / "files.json"))

    def duplicates(self) -> list[Pair]:
        """Most alike first."""
        return [Pair(*pair) for pair in read_json(self.folder / "duplicates.json")]
