"""Two measures of how alike pictures are, which compression, scaling, small shifts and colours hardly change.

Splits follow from these, so they must be the same on every processor. Products are therefore taken in double precision
and then rounded far more coarsely, which removes what the order of a sum adds.
"""

import math
from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from PIL import Image

from sabal.data.packed import Rows

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
_VALUES_AT_ONCE = 1 << 17
_SCALE = 512  # a signature is whole numbers, whose squared distances single precision holds exactly
_MOST_CYCLES, _MOST_SIGNED_CYCLES = 5, 2.3  # across the picture
_LARGEST_SIDE = 64
_MOST_SHIFT = 0.07
_MARGIN = 0.14  # left out, since a shift may have filled it with anything
_FINE, _COARSE = 0.8 / 32, 1.6 / 32  # blurs, as shares of a side; what lies between them is compared


def signatures(images: NDArray[np.uint8], rows: Rows) -> Floats:
    """60 numbers for each picture. Most are strengths of its slow waves, which stay as they are when it moves."""
    cycles = np.arange(-_MOST_CYCLES, _MOST_CYCLES + 1)
    height, width = _grey_shape(images)
    down, across = _waves(height, cycles), _waves(width, cycles[_MOST_CYCLES:])
    flat = np.outer(down.sum(1), across.sum(1))  # what an even grey gives
    radius = np.hypot(cycles[:, None], cycles[_MOST_CYCLES:])
    used = (radius <= _MOST_CYCLES) & ((cycles[:, None] > 0) | (cycles[_MOST_CYCLES:] > 0))  # the rest mirror these
    parts = []
    for grey in _in_grey(images, rows):
        by_row = (grey.reshape(-1, grey.shape[2]) @ across.T.copy().view(np.float64)).view(np.complex128)
        spectra = np.tensordot(by_row.reshape(*grey.shape[:2], -1), down, (1, 1)).swapaxes(1, 2)
        spectra -= spectra[:, _MOST_CYCLES, None, :1] * (flat / flat[_MOST_CYCLES, 0])
        spectra = spectra.round(3)
        strengths = _unit(np.sqrt(np.abs(spectra[:, used]) * radius[used] ** 1.3))
        slowest = spectra[:, used & (radius <= _MOST_SIGNED_CYCLES)]
        signed = 0.15 * _unit(np.hstack([slowest.real, slowest.imag]))
        parts.append((_SCALE * np.hstack([strengths, signed])).round().astype(np.float32))
    together = np.concatenate(parts)
    return np.asarray(together - together.mean(0, np.float64).round().astype(np.float32))


def correlations(images: NDArray[np.uint8], ones: Rows, others: Rows) -> Floats:
    """Of each pair's details, at the shift that fits best: 1 for the same picture, and near 0 for unrelated ones."""
    sides = [min(side, _LARGEST_SIDE) for side in images.shape[1:3]]
    (inner_y, outer_y), (inner_x, outer_x) = map(_crops, sides)
    window = inner_y.stop - inner_y.start, inner_x.stop - inner_x.start
    found = [np.empty(0, np.float32)]
    for one, other in zip(_details(images, ones, sides), _details(images, others, sides), strict=True):
        middle = one[:, inner_y, inner_x]
        moved = sliding_window_view(other[:, outer_y, outer_x], window, (1, 2))[..., :: inner_y.step, :: inner_x.step]
        products = np.einsum("nyx,nabyx->nab", middle, moved)
        powers = np.einsum("nabyx,nabyx->nab", moved, moved) * np.square(middle).sum((1, 2), keepdims=True)
        found.append((products / np.sqrt(powers + 1)).max((1, 2)))  # the 1 keeps blank pictures apart
    return np.concatenate(found)


def _crops(side: int) -> tuple[slice, slice]:
    """The part of one picture that is compared, and the part of the other over which it is moved."""
    margin, reach = round(_MARGIN * side), round(_MOST_SHIFT * side)
    return slice(margin, side - margin, max(1, side // 24)), slice(margin - reach, side - margin + reach)


def _details(images: NDArray[np.uint8], rows: Rows, sides: list[int]) -> Iterator[Floats]:
    fine, coarse = (
        [_blur(length, side, width) for length, side in zip(_grey_shape(images), sides, strict=True)]
        for width in (_FINE, _COARSE)
    )
    for grey in _in_grey(images, rows):
        yield (fine[0] @ grey @ fine[1].T - coarse[0] @ grey @ coarse[1].T).round(2).astype(np.float32)


def _in_grey(images: NDArray[np.uint8], rows: Rows) -> Iterator[Doubles]:
    """Some at a time, with large ones averaged down to `_grey_shape`."""
    step, (down, across) = max(1, _VALUES_AT_ONCE // math.prod(_grey_shape(images))), _factors(images)
    for start in range(0, len(rows), step):
        some = rows[start : start + step]
        # Small pictures go through Pillow as one tall one.
        parts = (
            [images[some].reshape(-1, *images.shape[2:])]
            if down == 1 and across == 1
            else map(images.__getitem__, some)
        )
        pictures = (Image.fromarray(part if part.shape[2] > 1 else part[..., 0]) for part in parts)
        grey = [np.asarray(picture.convert("L").reduce((across, down))) for picture in pictures]
        yield np.array(grey, np.float64).reshape(len(some), *_grey_shape(images))


def _factors(images: NDArray[np.uint8]) -> list[int]:
    return [max(1, side // _LARGEST_SIDE) for side in images.shape[1:3]]


def _grey_shape(images: NDArray[np.uint8]) -> list[int]:
    return [-(-side // factor) for side, factor in zip(images.shape[1:3], _factors(images), strict=True)]


def _centres(length: int) -> Doubles:
    return (np.arange(length) + 0.5) / length


def _waves(length: int, cycles: NDArray[np.int64]) -> NDArray[np.complex128]:
    """Under Hann's window, so that what a shift takes from the edges counts little."""
    places = _centres(length)
    return np.asarray(np.sin(np.pi * places) ** 2 * np.exp(-2j * np.pi * np.outer(cycles, places)))


def _blur(length: int, side: int, width: float) -> Doubles:
    """A Gaussian blur and a change of size in one matrix."""
    weights = np.exp(-0.5 * np.square((_centres(side)[:, None] - _centres(length)) / width))
    return np.asarray(weights / weights.sum(1, keepdims=True))


def _unit(rows: Doubles) -> Doubles:
    return np.asarray(rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-9))
