"""Two measures of how alike pictures are, which compression, scaling, small shifts and colours hardly change."""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from sabal.data.packed import Rows

Floats = NDArray[np.float32]
_LUMINANCE = np.array([0.299, 0.587, 0.114], np.float32)
_VALUES_AT_ONCE = 1 << 20
_MOST_CYCLES, _MOST_SIGNED_CYCLES = 5, 2.3  # across the picture
_LARGEST_SIDE = 64
_MOST_SHIFT = 0.07
_MARGIN = 0.14  # left out, since a shift may have filled it with anything
_FINE, _COARSE = 0.8 / 32, 1.6 / 32  # blurs, as shares of a side; what lies between them is compared


def signatures(images: NDArray[np.uint8], rows: Rows) -> Floats:
    """60 numbers for each picture. Most are strengths of its slow waves, which stay as they are when it moves."""
    cycles = np.arange(-_MOST_CYCLES, _MOST_CYCLES + 1)
    down, across = _waves(images.shape[1], cycles), _waves(images.shape[2], cycles[_MOST_CYCLES:])
    flat = np.outer(down.sum(1), across.sum(1))  # what an even grey gives
    radius = np.hypot(cycles[:, None], cycles[_MOST_CYCLES:])
    used = (radius <= _MOST_CYCLES) & ((cycles[:, None] > 0) | (cycles[_MOST_CYCLES:] > 0))  # the rest mirror these
    parts = []
    for grey in _in_grey(images, rows):
        by_row = (grey.reshape(-1, grey.shape[2]) @ across.T.copy().view(np.float32)).view(np.complex64)
        spectra = np.tensordot(by_row.reshape(*grey.shape[:2], -1), down, (1, 1)).swapaxes(1, 2)
        spectra -= spectra[:, _MOST_CYCLES, None, :1] * (flat / flat[_MOST_CYCLES, 0])
        strengths = _unit(np.sqrt(np.abs(spectra[:, used]) * radius[used] ** 1.3))
        slowest = spectra[:, used & (radius <= _MOST_SIGNED_CYCLES)]
        parts.append(np.hstack([strengths, 0.15 * _unit(np.hstack([slowest.real, slowest.imag]))], dtype=np.float32))
    together = np.concatenate(parts)
    return np.asarray(together - together.mean(0))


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
        [_blur(length, side, width) for length, side in zip(images.shape[1:3], sides, strict=True)]
        for width in (_FINE, _COARSE)
    )
    return (fine[0] @ grey @ fine[1].T - coarse[0] @ grey @ coarse[1].T for grey in _in_grey(images, rows))


def _in_grey(images: NDArray[np.uint8], rows: Rows) -> Iterator[Floats]:
    step = max(1, _VALUES_AT_ONCE // images[0].size)
    for start in range(0, len(rows), step):
        block = images[rows[start : start + step]].astype(np.float32)
        yield (block.reshape(-1, 3) @ _LUMINANCE).reshape(block.shape[:3]) if block.shape[3] == 3 else block[..., 0]


def _centres(length: int) -> NDArray[np.float64]:
    return (np.arange(length) + 0.5) / length


def _waves(length: int, cycles: NDArray[np.int64]) -> NDArray[np.complex64]:
    """Under Hann's window, so that what a shift takes from the edges counts little."""
    places = _centres(length)
    return np.asarray(np.sin(np.pi * places) ** 2 * np.exp(-2j * np.pi * np.outer(cycles, places)), np.complex64)


def _blur(length: int, side: int, width: float) -> Floats:
    """A Gaussian blur and a change of size in one matrix."""
    weights = np.exp(-0.5 * np.square((_centres(side)[:, None] - _centres(length)) / width))
    return np.asarray(weights / weights.sum(1, keepdims=True), np.float32)


def _unit(rows: Floats) -> Floats:
    return np.asarray(rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-9))
