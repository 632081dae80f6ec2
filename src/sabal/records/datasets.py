"""dataset.json: what is known of a packed dataset without opening its arrays."""

from dataclasses import dataclass, field
from typing import NamedTuple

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


@dataclass(frozen=True)
class Units:
    """A network learns a number as (number - centre) / spread, so that the user's units do not matter to it."""

    centre: float = 0.0
    spread: float = 1.0


class Skipped(NamedTuple):
    file: str
    label: str
    why: str


@dataclass(frozen=True)
class Counts:
    """The images of each class, or with each label."""

    train: list[int]
    val: list[int]
    test: list[int]


@dataclass(frozen=True)
class DatasetRecord:
    task: str  # which Problem its labels pose
    classes: list[str]  # for regression, the one name of its number
    units: Units
    shape: list[int]  # height, width, channels
    mean: list[float]  # of each channel in the training split, from 0 to 1
    std: list[float]
    format: PixelFormat
    counts: Counts
    images: list[int]  # for training, validation and testing
    has_groups: bool
    given_splits: list[str]
    credit: str
    notes: list[str]
    skipped: list[Skipped]  # the first few; the manifest has them all
    left_out: dict[str, int]  # how many, by their cause
    training_key: str  # of all that training sees, which is no test image and no file's name
    content_key: str  # of all that evaluation sees
    audit_key: str  # of the manifest and the duplicates
