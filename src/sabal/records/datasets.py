"""dataset.json: what is known of a packed dataset without opening its arrays."""

from dataclasses import dataclass, field
from typing import NamedTuple

SINGLE_LABEL = "single-label"
EIGHT_BIT, INTEGER, FLOAT = "8-bit", "integer", "float"  # the depths of images


class Scale(NamedTuple):
    black: float
    white: float


@dataclass(frozen=True)
class ChosenChannels:
    channels: list[int]
    of: int  # how many each file has


@dataclass(frozen=True)
class PixelFormat:
    """How the files' values became the packed ones. A model keeps it, to read new images in the same way."""

    scales: dict[str, list[Scale]] = field(default_factory=dict)  # by depth, for each packed channel
    chosen: ChosenChannels | None = None
    has_eight_bit: bool = True
    has_grey: bool = True  # among the training images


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
    format: PixelFormat
    counts: Counts
    has_groups: bool
    given_splits: list[str]
    credit: str
    notes: list[str]
    skipped: list[Skipped]  # the first few; the manifest has them all
    training_key: str  # of all that training sees, which is no test image and no file's name
    content_key: str  # of all that evaluation sees
    audit_key: str  # of the manifest and the duplicates
