"""How alike two pictures are, in a measure that compression, scaling, small shifts, colours and turns hardly change."""

from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sabal.data.duplicates.batches import in_batches
from sabal.data.duplicates.pictures import Doubles, Floats, Pixels, centres, gaussian, shrunk, symmetries
from sabal.data.packed import Rows

_MOST_KEPT = 4096
_LARGEST_SIDE = 64
_MOST_SHIFT = 0.07
_MARGIN = 0.14  # left out, since a shift may have filled it with anything
_FINE, _COARSE = 0.8 / 32, 1.6 / 32  # blurs, as shares of a side; what lies between them is compared
_LENGTH = 4000  # of the details as a vector of whole numbers, whose products single precision then holds exactly
_WHOLE_PICTURE = np.array([[[0.0, 1.0], [0.0, 1.0]]])


def correlations(images: Pixels, ones: Rows, others: Rows, boxes: Doubles | None = None, threads: int = 1) -> Doubles:
    """Of each pair's details, at the symmetry and shift that fit best: 1 for the same picture, and less than a half
    for most unrelated ones. With `boxes`, which are ((top, bottom), (left, right)), the others are cropped first."""
    side = min(max(images.shape[1:3]), _LARGEST_SIDE)
    margin, reach = round(_MARGIN * side), round(_MOST_SHIFT * side)
    places, greys = centres(side), _greys_of(images, np.union1d(ones, others), threads)

    def some(batch: slice) -> Doubles:
        middles = _details(greys(ones[batch]), _WHOLE_PICTURE, places[margin:-margin])
        box = _WHOLE_PICTURE if boxes is None else boxes[batch]
        surroundings = _details(greys(others[batch]), box, places[margin - reach : reach - margin])
        return _best_correlations(middles, surroundings)

    return in_batches(some, len(ones), 64, threads) if len(ones) else np.empty(0)


def _greys_of(images: Pixels, needed: Rows, threads: int) -> Callable[[Rows], Floats]:
    """In a small dataset each picture is in many pairs, and is shrunk once for all of them."""
    height, width = (min(side, _LARGEST_SIDE) for side in images.shape[1:3])

    def greys(rows: Rows) -> Floats:
        return shrunk(images, rows, height, width, planes=1)[:, 0]

    if not 0 < len(needed) <= _MOST_KEPT:
        return greys
    kept = in_batches(lambda batch: greys(needed[batch]), len(needed), 8, threads)
    return lambda rows: kept[np.searchsorted(needed, rows)]


def _details(greys: Floats, boxes: Doubles, places: Doubles) -> Floats:
    """A difference of Gaussians: the grey picture slightly blurred, less the same more blurred."""
    grey, (height, width) = greys.astype(np.float64), greys.shape[1:]

    def blurred(blur: float) -> Doubles:
        down, across = (
            gaussian(start + (stop - start) * places, length, blur * (stop - start)[..., None])
            for (start, stop), length in zip(boxes.transpose(1, 2, 0)[..., None], (height, width), strict=True)
        )
        return np.asarray(down @ grey @ across.swapaxes(1, 2))

    details = blurred(_FINE) - blurred(_COARSE)
    lengths = np.linalg.norm(details, axis=(1, 2), keepdims=True)
    return np.asarray((details * (_LENGTH / lengths.clip(1))).round(), np.float32)  # the 1 leaves a blank one blank


def _best_correlations(middles: Floats, surroundings: Floats) -> Doubles:
    """Each middle is laid, in all eight ways, on every part of its surroundings."""
    count, side = middles.shape[:2]
    step = max(1, side // 22)  # of large pictures, every other pixel is enough
    orders = symmetries(side)[:, ::step, ::step].reshape(8, -1)
    turned = middles.reshape(count, -1).take(orders, 1)
    parts = sliding_window_view(surroundings, (side, side), (1, 2))[..., ::step, ::step]
    moved = parts.reshape(count, -1, orders.shape[1])
    powers = np.vecdot(moved, moved)[:, :, None].astype(np.float64) * np.vecdot(turned, turned)[:, None]
    return np.asarray((moved @ turned.swapaxes(1, 2) / np.sqrt(powers + _LENGTH**4 / 1e6)).max((1, 2)))
