"""Scaling images that are deeper than 8 bits: one linear scale for each channel of a whole dataset.

A scale holds every value but outliers, such as a hot pixel or -9999 for "no data". Outliers are judged among the
*distinct* values, where a marker counts once however much of the images it covers, and a few bright spots on a
plain background count for as much as the background.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sabal.data.images.planes import Planes
from sabal.records.datasets import INTEGER, Scale

Extent = NDArray[np.float32]  # of an image, channels × 4: the ends of its values without outliers, and of their core
_TAIL_OF_IMAGE, _TAIL_OF_DATASET = 0.01, 0.05  # the shares of the distinct values, at each end, outside the core
_REACH = 0.75  # an outlier is farther from the core than this share of the core's width
_FEWEST_TO_JUDGE = 5
_PIXELS_MEASURED = 1 << 16
_VALUES_AT_ONCE = 1 << 22


class Scaled(NamedTuple):
    pixels: NDArray[np.uint8]
    clipped: int  # values beyond the scale


def extent_of(planes: Planes) -> Extent:
    """NaN for a channel in which nothing was measured."""
    height, width, _ = planes.values.shape
    step = math.ceil(math.sqrt(height * width / _PIXELS_MEASURED))
    sample = _measured(planes.values[::step, ::step], planes.no_data)
    if planes.opacity is not None:
        sample[planes.opacity[::step, ::step] == 0] = np.nan
    return np.array([_bulk(channel, _TAIL_OF_IMAGE) for channel in np.moveaxis(sample, 2, 0)], np.float32)


def scales_for(extents: Sequence[Extent], depth: str) -> list[Scale]:
    by_channel = np.stack(extents, axis=1)
    return [_rounded(*_bulk(channel, _TAIL_OF_DATASET)[:2], depth) for channel in by_channel]


def to_eight_bits(planes: Planes, scales: Sequence[Scale]) -> Scaled:
    """What was not measured becomes black."""
    black, white = np.array(scales).T
    black, gain = black.astype(np.float32), (255 / np.maximum(white - black, 1e-30)).astype(np.float32)
    pixels, clipped = np.empty(planes.values.shape, np.uint8), 0
    step = max(1, _VALUES_AT_ONCE // pixels[0].size)
    for start in range(0, len(pixels), step):
        levels = ((_measured(planes.values[start : start + step], planes.no_data) - black) * gain).round()
        clipped += int(np.count_nonzero(levels < 0) + np.count_nonzero(levels > 255))
        pixels[start : start + step] = np.fmin(np.fmax(levels, 0), 255)
    return Scaled(pixels, clipped)


def _measured(values: NDArray[Any], no_data: float | None) -> NDArray[np.float32]:
    measured = values.astype(np.float32)
    if values.dtype.kind == "f":
        measured[np.isinf(measured)] = np.nan
    if no_data is not None:
        measured[measured == np.float32(no_data)] = np.nan
    return measured


def _bulk(values: NDArray[np.float32], tail: float) -> tuple[float, float, float, float]:
    distinct = np.unique(values)
    distinct = distinct[~np.isnan(distinct)]
    if not len(distinct):
        return (math.nan,) * 4
    cut = math.ceil(tail * len(distinct)) if len(distinct) >= _FEWEST_TO_JUDGE else 0
    low, high = float(distinct[cut]), float(distinct[-1 - cut])
    reach = _REACH * (high - low)
    kept = distinct[(distinct >= np.float64(low - reach)) & (distinct <= np.float64(high + reach))]
    return float(kept[0]), float(kept[-1]), low, high


def _rounded(low: float, high: float, depth: str) -> Scale:
    """Outwards, to a quarter or an eighth of the width, so that one more image seldom moves the scale."""
    if math.isnan(low):
        return Scale(0, 1)
    if low == high:
        low, high = min(low, 0), max(high, 0) if low else 1
    whole = depth == INTEGER and high - low >= 16  # so that 12 bits run from 0 to 4095
    step = 2.0 ** (math.floor(math.log2(high - low)) - 2)
    return Scale(math.floor(low / step) * step, math.ceil((high + whole) / step) * step - whole)
