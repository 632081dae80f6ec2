"""Descriptors: short lists of numbers that are close for copies of a picture, however it was turned or mirrored.

Both kinds are whole numbers, whose squared distances single precision holds exactly.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from sabal.data.duplicates.batches import in_batches
from sabal.data.duplicates.pictures import THUMBNAIL_SIDE, Doubles, Floats, Thumbnails, centres, exact_weights

# Each is ((top, bottom), (left, right)): the whole picture, and then the crops of it that are tried.
BOXES = np.array(
    [
        ((top, top + size), (left, left + size))
        for size, starts in ((1, [0]), (0.9, [0, 0.1]), (0.8, [0, 0.1, 0.2]))
        for top in starts
        for left in starts
    ]
)
_MOST_CYCLES = 6.5  # across the picture
# Cycles down and across. Turning and mirroring make each of these waves into three others.
_WAVES = np.array([(down, across) for down in range(1, 7) for across in range(down + 1)])
_WAVES = _WAVES[np.hypot(*_WAVES.T) <= _MOST_CYCLES]
_MOST_LOW_CYCLES = 4.1
_SIGNATURE_LENGTH = 512
_SUM_AND_DIFFERENCES = np.array([[1, 1, 1, 1], [1, 1, -1, -1], [1, -1, 1, -1], [1, -1, -1, 1]]) / 2
_COSINES = 6, 4, 4  # along a side of each plane
_STEPS_PER_LEVEL = 2, 6, 6  # of each plane; colour varies less than brightness, and so counts for more


def signatures(thumbnails: Thumbnails, threads: int = 1) -> Floats:
    """For finding copies that were shifted, recoloured or compressed: the amplitudes of the low frequencies in the
    Fourier transform of the grey picture, which stay as they are when it moves."""
    weights = np.hypot(*_WAVES.T) ** 0.7  # photographs have less of the higher frequencies
    on_axis, on_diagonal = _WAVES[:, 1] == 0, _WAVES[:, 1] == _WAVES[:, 0]
    weights[on_axis | on_diagonal] /= np.sqrt(2)  # their four are two waves twice, so two differences are always 0
    used = np.column_stack([weights > 0, ~on_diagonal, ~on_axis, ~on_axis & ~on_diagonal]).ravel()
    is_low = np.hypot(*_WAVES.T) <= _MOST_LOW_CYCLES

    def some(batch: slice) -> Floats:
        grey = thumbnails[batch, 0].reshape(-1, THUMBNAIL_SIDE**2).astype(np.float32)
        real, imaginary = np.split((grey @ _fourier_basis()).astype(np.float64), 2, 1)
        amplitudes = np.sqrt(np.sqrt(real * real + imaginary * imaginary))
        amplitudes = amplitudes.reshape(-1, len(_WAVES), 4) * weights[:, None]
        # Blurring weakens the higher frequencies, so they and the lower ones are each scaled to the same strength.
        for band in (is_low, ~is_low):
            strengths = np.sqrt(np.square(amplitudes[:, band]).mean((1, 2), keepdims=True))
            amplitudes[:, band] /= strengths.clip(1e-9)
        # A symmetry swaps the four, which leaves their sum alone and changes only the signs of their differences.
        folded = np.abs(amplitudes.reshape(-1, 4) @ _SUM_AND_DIFFERENCES).reshape(len(grey), -1)[:, used]
        lengths = np.linalg.norm(folded, axis=1, keepdims=True).clip(1e-9)
        return np.asarray((folded * (_SIGNATURE_LENGTH / lengths)).round(), np.float32)

    points = in_batches(some, len(thumbnails), 256, threads)
    points -= points.mean(0, np.float64).round().astype(np.float32)
    return points


def layouts(thumbnails: Thumbnails, threads: int = 1) -> NDArray[np.int16]:
    """For finding crops: pictures × `BOXES` × the low frequencies in the cosine transform of each plane within the
    box. These say roughly where it is light, dark and coloured, so a crop is close to the box nearest its own."""

    def some(batch: slice) -> NDArray[np.int16]:
        parts = []
        for plane in range(thumbnails.shape[1]):
            pixels = thumbnails[batch, plane].reshape(-1, THUMBNAIL_SIDE**2).astype(np.float32)
            down, across = np.nonzero(_used(_COSINES[plane]))
            waves = (_cosine_basis(_COSINES[plane]) @ pixels.T).reshape(len(down), len(BOXES), -1)
            # Mirroring changes the signs of odd waves, and a quarter turn also swaps down with across.
            odd = (down % 2 == 1) | (across % 2 == 1)
            waves[odd] = np.abs(waves[odd])
            swapped = waves[np.lexsort((down, across))]
            folded = np.where((down < across)[:, None, None], np.maximum(waves, swapped), np.minimum(waves, swapped))
            parts.append((_STEPS_PER_LEVEL[plane] * folded).round().astype(np.int16))
        return np.concatenate(parts).T

    return in_batches(some, len(thumbnails), 128, threads)


@cache
def _fourier_basis() -> Floats:
    """Pixels × real parts, then imaginary ones. Under Hann's window, what a shift does at the edges counts little."""
    places = centres(THUMBNAIL_SIDE)

    def wave(down: int, across: int) -> NDArray[np.complex128]:
        lines = [np.sin(np.pi * places) ** 2 * np.exp(-2j * np.pi * cycles * places) for cycles in (down, across)]
        return np.asarray(np.outer(*lines).ravel())

    window = wave(0, 0) / wave(0, 0).sum()
    waves = np.array([wave(*each) for a, b in _WAVES for each in ((a, b), (a, -b), (b, a), (b, -a))]) / 64
    waves -= waves.sum(1, keepdims=True) * window  # so that an even grey gives nothing
    return exact_weights(np.vstack([waves.real, waves.imag])).T.copy()


def _used(count: int) -> NDArray[np.bool_]:
    return np.add.outer(np.arange(count), np.arange(count)) < count


@cache
def _cosine_basis(count: int) -> Floats:
    """Waves and boxes × pixels."""
    basis = np.array([np.kron(_cosines(count, *down), _cosines(count, *across)) for down, across in BOXES])
    basis = basis[:, _used(count).ravel()]
    means = basis[:, :1] / basis[:, :1].sum(2, keepdims=True)
    basis[:, 1:] -= basis[:, 1:].sum(2, keepdims=True) * means  # only the first tells of the mean
    return exact_weights(basis.swapaxes(0, 1))


def _cosines(count: int, start: float, stop: float) -> Doubles:
    """Waves × the pixels of a side. They fade towards the box's edges, where a crop differs most from it."""
    places = (centres(10 * THUMBNAIL_SIDE) - start) / (stop - start)
    waves = np.cos(np.pi * np.arange(count)[:, None] * places) * np.sqrt((places * (1 - places)).clip(0))
    waves /= np.linalg.norm(waves, axis=1, keepdims=True) * np.sqrt(len(places) * (stop - start))
    return np.asarray(waves.reshape(count, THUMBNAIL_SIDE, -1).sum(2))
