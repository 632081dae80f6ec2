"""Scaling images that are deeper than 8 bits, by one rule for a whole dataset."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from sabal.records.datasets import Ranges


def widest(*all_ranges: Ranges) -> Ranges:
    merged: Ranges = {}
    for ranges in all_ranges:
        for kind, (low, high) in ranges.items():
            known = merged.get(kind, [low, high])
            merged[kind] = [min(low, known[0]), max(high, known[1])]
    return merged


def to_eight_bits(array: NDArray[Any], ranges: Ranges) -> tuple[Image.Image, Ranges]:
    """Also returns the range that this image alone would need, which it uses if `ranges` has none of its kind."""
    array = array.reshape(*array.shape[:2], -1)
    needed: Ranges = {}
    if array.shape[2] > 4:
        raise ValueError(f"{array.shape[2]} channels, where sabal reads grey and colour")
    if array.dtype == bool:
        array = array.astype(np.uint8) * 255
    elif array.dtype != np.uint8:
        kind = "float" if array.dtype.kind == "f" else "integer"
        has_alpha = array.shape[2] in (2, 4)
        values = np.nan_to_num(array[..., : array.shape[2] - has_alpha].astype(np.float32), posinf=0, neginf=0)
        needed = {kind: _range_holding(float(values.min()), float(values.max()), kind)}
        low, high = ranges.get(kind, needed[kind])
        scaled = (values - low) * (255 / max(high - low, 1e-30))
        if has_alpha:
            opaque = 1 if kind == "float" else min(np.iinfo(array.dtype).max, max(high, int(array[..., -1].max())))
            scaled = np.dstack([scaled, array[..., -1] * (255 / opaque)])
        array = scaled.round().clip(0, 255).astype(np.uint8)
    return Image.fromarray(array[..., 0] if array.shape[2] == 1 else np.ascontiguousarray(array)), needed


def _range_holding(least: float, most: float, kind: str) -> list[float]:
    """Out to powers of two, so that 12 bits stored in 16 are seen as such, and one more image seldom moves it."""

    def power_above(value: float) -> float:
        return 2.0 ** math.ceil(math.log2(value)) if value > 0 else 0.0

    whole = kind == "integer"
    return [0 - power_above(-least), power_above(max(most, 0) + whole) - whole]
