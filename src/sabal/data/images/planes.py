"""An image as an array of measurements, which is how tiles, stacks and scans are read, and the limits on any image."""

import io
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sabal.config.schema import MOST_CHANNELS
from sabal.records.datasets import EIGHT_BIT, FLOAT, INTEGER

MOST_PIXELS = 250_000_000
MOST_VALUES = 1_000_000_000  # in all the channels and frames of a file
TOO_MANY_PIXELS = f"more than {MOST_PIXELS:,} pixels, which is sabal's limit"
FIRST_FRAME = "the first of several frames was taken"
_MOST_IN_A_PICTURE = 4  # channels


class Unreadable(Exception):
    """Why a file gives no image."""


@dataclass(frozen=True)
class Planes:
    values: NDArray[Any]  # height × width × channels
    depth: str
    opacity: NDArray[np.float32] | None = None  # height × width, from 0 to 1, if the file declares it
    no_data: float | None = None  # the value that the file declares to mean "not measured"
    note: str = ""
    patient: str = ""

    @classmethod
    def of(cls, array: NDArray[Any], has_alpha: bool = False, no_data: float | None = None, note: str = "") -> "Planes":
        """`array` is height × width, or has its channels last."""
        if array.dtype.kind not in "buif":
            raise Unreadable(f"an array of {array.dtype}, not of real numbers")
        array = np.atleast_3d(array.astype(np.uint8) * 255 if array.dtype == bool else array)
        depth = EIGHT_BIT if array.dtype == np.uint8 else FLOAT if array.dtype.kind == "f" else INTEGER
        if not has_alpha:
            return cls(array, depth, None, no_data, note)
        alpha = array[..., -1].astype(np.float32)
        opaque = 1 if depth == FLOAT else 255 if alpha.max() <= 255 else 2 ** int(alpha.max()).bit_length() - 1
        return cls(array[..., :-1], depth, (alpha / np.float32(opaque)).clip(0, 1), no_data, note)


def require_within_limits(height: int, width: int, channels: int, frames: int, chooses_channels: bool) -> None:
    """To be called on what a file's header says, before any memory is taken for its pixels."""
    if height * width > MOST_PIXELS:
        raise Unreadable(TOO_MANY_PIXELS)
    if channels > MOST_CHANNELS and not chooses_channels:
        raise Unreadable(
            f"{channels:,} channels, and sabal's limit is {MOST_CHANNELS}; choose some with channels: [0, 1, 2]"
        )
    if height * width * channels * frames > MOST_VALUES:
        raise Unreadable(f"more than {MOST_VALUES:,} values in its channels and frames, which is sabal's limit")
    if not height * width * channels:
        raise Unreadable("an array without pixels")


def channel_axis(shape: Sequence[int]) -> int:
    """Of three axes that nothing names: 0 or 2. The channels are the end that is unlike the two sides of an image."""
    first, middle, last = shape
    if first == middle != last and first > _MOST_IN_A_PICTURE:  # a square, however many channels it has
        return 2
    if first != middle == last and last > _MOST_IN_A_PICTURE:
        return 0
    if first < min(middle, last):
        return 0
    if last < min(first, middle) or last <= _MOST_IN_A_PICTURE:
        return 2
    raise Unreadable(
        f"an array of {first} × {middle} × {last}, in which either end could be the channels; "
        "save it as a TIFF that names its axes"
    )


def read_npy(content: bytes, chooses_channels: bool) -> Planes:
    file = io.BytesIO(content)
    is_first_version = np.lib.format.read_magic(file) == (1, 0)
    read_header = np.lib.format.read_array_header_1_0 if is_first_version else np.lib.format.read_array_header_2_0
    shape, is_fortran, dtype = read_header(file)
    if len(shape) not in (2, 3) or dtype.hasobject:
        raise Unreadable(f"an array of {dtype} of shape {shape}; expected numbers, height × width, with any channels")
    axis = channel_axis(shape) if len(shape) == 3 else 2
    sides = [*shape, 1][:3]
    channels = sides.pop(axis)
    require_within_limits(sides[0], sides[1], channels, 1, chooses_channels)
    array = np.frombuffer(content, dtype, math.prod(shape), file.tell()).reshape(
        shape, order="F" if is_fortran else "C"
    )
    return Planes.of(np.moveaxis(np.atleast_3d(array), axis, 2))
