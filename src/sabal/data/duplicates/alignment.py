"""Where in one picture a crop of it lies, by the method of Lucas and Kanade on their thumbnails.

Each step asks how the picture within a box would change if each of the box's four edges moved, and moves them by the
amounts that best explain how it differs from the crop.
"""

import numpy as np
from numpy.typing import NDArray

from sabal.data.duplicates.batches import in_batches
from sabal.data.duplicates.pictures import THUMBNAIL_SIDE, Doubles, Thumbnails, gaussian, symmetries
from sabal.data.packed import Rows

_SIDE = 8
_PLACES = np.linspace(0.1, 0.9, _SIDE)  # down and across the crop, where the two are compared
_BLUR_OF_CROP, _BLUR_OF_WHOLE = 0.045, 0.036  # which look the same in a crop of 85%
_GRID = 512  # edges are rounded to one part in this many, which removes what the order of a sum adds
_LEAST_CORRELATIONS = 0.75, 0.93, 0.97, 0.98  # at first and after each step, so that most unlike pairs cost little
_SMALLEST, _MOST_OVERHANG = 0.7, 0.08

_CROP_WEIGHTS = gaussian(_PLACES, THUMBNAIL_SIDE, _BLUR_OF_CROP)
_WEIGHTS = gaussian(np.arange(_GRID + 1) / _GRID, THUMBNAIL_SIDE, _BLUR_OF_WHOLE)  # for every place on the grid
_SLOPES = np.gradient(_WEIGHTS, 1 / _GRID, axis=0)
_ORDERS = symmetries(_SIDE).reshape(8, -1)
_PULLS = np.stack([1 - _PLACES, _PLACES])  # how far each place moves with the first edge, and with the second


def aligned(thumbnails: Thumbnails, crops: Rows, wholes: Rows, guesses: Doubles, threads: int = 1) -> Doubles:
    """From a guess at it, the box of each whole that its crop shows in some symmetry; NaN if the two are unlike."""

    def some(batch: slice) -> Doubles:
        boxes, grey = guesses[batch], thumbnails[wholes[batch], 0].astype(np.float64)
        seen = _standardised(_sampled(grey, *_WEIGHTS[_on_grid(boxes)]))[0]
        targets = _standardised(_sampled(thumbnails[crops[batch], 0].astype(np.float64), _CROP_WEIGHTS, _CROP_WEIGHTS))[
            0
        ]
        turned = targets.take(_ORDERS, 1)
        targets = turned[np.arange(len(seen)), np.vecdot(turned, seen[:, None]).round(9).argmax(1)]
        left = np.flatnonzero(np.vecdot(seen, targets) > _LEAST_CORRELATIONS[0])
        boxes = boxes[left]
        for least in _LEAST_CORRELATIONS[1:]:
            boxes, alike = _step(grey[left], targets[left], boxes)
            kept = (alike > least) & _possible(boxes)
            left, boxes = left[kept], boxes[kept]
        found = np.full((len(seen), 2, 2), np.nan)
        found[left] = boxes
        return found

    return in_batches(some, len(crops), 1024, threads)


def _step(grey: Doubles, targets: Doubles, boxes: Doubles) -> tuple[Doubles, Doubles]:
    """Better boxes, and the correlations that they are expected to have."""
    places = _on_grid(boxes)
    (down, across), (slope_down, slope_across) = _WEIGHTS[places], _SLOPES[places]
    seen, lengths = _standardised(_sampled(grey, down, across))
    changes = np.empty((len(grey), 4, _SIDE, _SIDE))
    changes[:, :2] = _sampled(grey, slope_down, across)[:, None] * _PULLS[:, :, None]
    changes[:, 2:] = _sampled(grey, down, slope_across)[:, None] * _PULLS[:, None, :]
    # Brightness and contrast are free to change too.
    terms = np.empty((len(grey), 6, _SIDE**2))
    terms[:, :4], terms[:, 4], terms[:, 5] = changes.reshape(len(grey), 4, _SIDE**2) / lengths[:, None], seen, 1
    errors = targets - seen
    along = np.vecdot(terms, errors[:, None])
    amounts = np.linalg.solve(terms @ terms.swapaxes(1, 2) + 1e-3 * np.eye(6), along[..., None])[..., 0]
    moved = boxes + amounts[:, :4].reshape(-1, 2, 2)
    return (moved * _GRID).round() / _GRID, 1 - (np.vecdot(errors, errors) - np.vecdot(amounts, along)) / 2


def _possible(boxes: Doubles) -> NDArray[np.bool_]:
    starts, stops = boxes[..., 0], boxes[..., 1]
    return np.asarray(((starts > -_MOST_OVERHANG) & (stops < 1 + _MOST_OVERHANG) & (stops - starts > _SMALLEST)).all(1))


def _on_grid(boxes: Doubles) -> Rows:
    """The compared places: down and across × boxes × places."""
    return np.asarray((boxes.swapaxes(0, 1) @ _PULLS * _GRID + 0.4999).clip(0, _GRID).astype(np.int64))


def _sampled(grey: Doubles, down: Doubles, across: Doubles) -> Doubles:
    return np.asarray(down @ grey @ across.swapaxes(-1, -2))


def _standardised(squares: Doubles) -> tuple[Doubles, Doubles]:
    """As vectors of mean 0 and length 1, and the lengths that they had."""
    flat = squares.reshape(len(squares), _SIDE**2)
    flat = flat - flat.mean(1, keepdims=True)
    lengths = np.sqrt(np.vecdot(flat, flat) + 1e-3)[:, None]
    return flat / lengths, lengths
