"""Reading a packed dataset. After preprocessing, nothing opens a source image."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sabal.errors import Purged
from sabal.files import read_json
from sabal.problems.kinds import PROBLEMS
from sabal.problems.problem import Problem, Targets
from sabal.records.datasets import DatasetRecord
from sabal.records.finish import Finish
from sabal.records.folders import DataFolder
from sabal.records.seals import sound
from sabal.records.storage import read_record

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
    record: DatasetRecord
    images: NDArray[np.uint8]  # N × height × width × channels, mapped from the file
    labels: Targets
    splits: NDArray[np.uint8]  # positions in SPLITS
    units: NDArray[np.int64]  # the same for the images of a group and for duplicates; numbered in a seeded order

    @classmethod
    def open(cls, path: Path) -> "Dataset":
        folder = DataFolder(path)
        if not sound(folder.seal):
            raise Purged(f"files of {path} are missing or damaged, perhaps after a purge")
        images = np.asarray(np.load(path / "images.npy", mmap_mode="r"))
        arrays = (np.load(path / f"{name}.npy") for name in ("labels", "splits", "units"))
        return cls(path, read_record(DatasetRecord, folder.record), images, *arrays)

    @property
    def classes(self) -> list[str]:
        return self.record.classes

    @cached_property
    def problem(self) -> Problem:
        return self.problem_with(Finish())

    def problem_with(self, finish: Finish) -> Problem:
        """That answers as a finished model does."""
        return PROBLEMS[self.record.task](self.classes, finish, self.record.units)

    def rows(self, *splits: int) -> Rows:
        return np.flatnonzero(np.isin(self.splits, splits))

    def examples(self) -> Rows:
        """Those that the report shows before and after training, which never opens a test image. Not of a fold."""
        rows = self.rows(VAL) if VAL in self.splits else self.rows(TRAIN)
        return np.random.default_rng(0).permutation(rows)[:6]

    def files(self) -> list[str]:
        return list(read_json(self.folder / "files.json"))

    def metadata(self) -> dict[str, list[str]]:
        """Each image's cell in each column of `by`."""
        return dict(read_json(self.folder / "metadata.json"))

    def duplicates(self) -> list[Pair]:
        """Most alike first."""
        return [Pair(*pair) for pair in read_json(self.folder / "duplicates.json")]
