"""The small forms in which pictures are compared, whatever their size and their number of channels.

Places are shares of a side, so every picture is a square here. A photograph that was turned by a quarter, and then
squashed to the dataset's height and width, is that square turned.
"""

import math
from functools import cache

import numpy as np
from numpy.typing import NDArray

from sabal.data.duplicates.batches import in_batches
from sabal.data.packed import Rows

Pixels = NDArray[np.uint8]
Thumbnails = NDArray[np.int8]
Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
THUMBNAIL_SIDE = 16
_VALUES_AT_ONCE = 1 << 16
# From red, green and blue: brightness, red against blue, and green against both.
_PLANES = np.array([[0.299, 0.587, 0.114], [0.5, 0, -0.5], [-0.25, 0.5, -0.25]])


def thumbnails(images: Pixels, rows: Rows, threads: int = 1) -> Thumbnails:
    """Rows × planes × 16 × 16, with 0 for mid-grey. The planes are brightness and, unless the images have one
    channel, two of colour."""
    planes = 1 if images.shape[3] == 1 else 3

    def some(batch: slice) -> Thumbnails:
        small = shrunk(images, rows[batch], THUMBNAIL_SIDE, THUMBNAIL_SIDE, planes)
        small[:, 0] -= 128
        return small.round().clip(-128, 127).astype(np.int8)

    return in_batches(some, len(rows), 64, threads)


def shrunk(images: Pixels, rows: Rows, height: int, width: int, planes: int) -> Floats:
    """Rows × planes × height × width, by bilinear interpolation."""
    old_height, old_width, channels = images.shape[1:]
    small = np.empty((len(rows), height, planes * width), np.float32)
    step = max(1, _VALUES_AT_ONCE // math.prod(images.shape[1:]))
    for start in range(0, len(rows), step):
        lines = images[rows[start : start + step]].reshape(-1, old_height, old_width * channels).astype(np.float32)
        if height != old_height:
            lines = (_column_weights(old_height, height) @ lines).round()
        small[start : start + step] = lines @ _line_weights(old_width, channels, width, planes)
    return small.reshape(len(rows), height, planes, width).swapaxes(1, 2)


@cache
def symmetries(side: int) -> Rows:
    """The eight ways to turn and mirror a square, as squares of the numbers of its pixels."""
    turned = [np.rot90(np.arange(side * side).reshape(side, side), quarters) for quarters in range(4)]
    return np.stack(turned + [each[:, ::-1] for each in turned])


def centres(length: int) -> Doubles:
    """Of each pixel along a side."""
    return (np.arange(length) + 0.5) / length


def gaussian(places: Doubles, length: int, blur: float | Doubles) -> Doubles:
    """For each place, the weights of a side's pixels that give the blurred picture there."""
    weights = np.exp(-0.5 * np.square((places[..., None] - centres(length)) / blur))
    return np.asarray(weights / weights.sum(-1, keepdims=True))


def _bilinear(old: int, new: int) -> Doubles:
    weights = (1 - new * np.abs(centres(new)[:, None] - centres(old))).clip(0)
    return np.asarray(weights / weights.sum(1, keepdims=True))


@cache
def _column_weights(old: int, new: int) -> Floats:
    return exact_weights(_bilinear(old, new))


@cache
def _line_weights(old: int, channels: int, new: int, planes: int) -> Floats:
    """Shrinks a line of pixels and mixes their channels. Each third of the channels stands for red, green or blue."""
    thirds = np.eye(channels).repeat(3, 0).reshape(3, channels, channels).mean(1)
    return exact_weights(np.kron(_bilinear(old, new)[None], (_PLANES[:planes] @ thirds)[:, None])).T.copy()


def exact_weights(weights: Doubles) -> Floats:
    """Rounded so that single precision holds every weighted sum of 8-bit pixels exactly, in whatever order a
    processor adds them up. Each row keeps its sum, and the sizes of its weights must add up to less than 2."""
    steps = (weights.reshape(-1, weights.shape[-1]).cumsum(1) * 2**15 + 0.123).round()  # 0.123 avoids ties
    return np.asarray(np.diff(steps, prepend=0) / 2**15, np.float32)
