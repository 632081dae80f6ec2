"""dataset.json: what is known of a packed dataset without opening its arrays."""

from dataclasses import dataclass
from typing import NamedTuple

SINGLE_LABEL = "single-label"
Ranges = dict[str, list[float]]  # for "integer" and "float" images deeper than 8 bits: the values of black and white


class Skipped(NamedTuple):
    file: str
    label: str
    why: str


@dataclass(frozen=True)
class Counts:
    """The images of each class."""

    train: list[int]
    val: list[int]
    test: list[int]


@dataclass(frozen=True)
class DatasetRecord:
    task: str  # which Problem its labels pose
    classes: list[str]
    shape: list[int]  # height, width, channels
    mean: list[float]  # of each channel in the training split, from 0 to 1
    std: list[float]
    ranges: Ranges
    counts: Counts
    has_groups: bool
    given_splits: list[str]
    credit: str
    notes: list[str]
    skipped: list[Skipped]  # the first few; the manifest has them all
    training_key: str  # of all that training sees, which is no test image and no file's name
    content_key: str  # of all that evaluation sees
    audit_key: str  # of the manifest and the duplicates
