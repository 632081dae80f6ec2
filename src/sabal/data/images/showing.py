"""Packed pixels as a person sees them."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from sabal.records.datasets import DatasetRecord

_MOST_TINT = 2  # levels, which compression gives a grey picture that is stored in colour


def for_the_eye(pixels: NDArray[np.uint8]) -> Image.Image:
    channels = pixels.shape[2]
    shown = pixels[..., 0] if channels == 1 else pixels[..., [0, 1, 0] if channels == 2 else [0, 1, 2]]
    return Image.fromarray(np.ascontiguousarray(shown))


def with_heat(picture: Image.Image, heat: ArrayLike) -> Image.Image:
    """`heat` is a coarse grid, from 0 to 1."""
    import matplotlib as mpl  # half a second, which predicting need not wait for

    levels = Image.fromarray(np.array(heat, np.float32)).resize(picture.size, Image.Resampling.BICUBIC)
    colours = mpl.colormaps["inferno"](np.asarray(levels).clip(0, 1), bytes=True)
    return Image.blend(picture.convert("L").convert("RGB"), Image.fromarray(colours[..., :3]), 0.6)


def channels_in_words(record: DatasetRecord) -> str:
    count, chosen = record.shape[2], record.format.chosen
    if not chosen and count in (1, 3):
        return "in grey" if count == 1 else "in colour"
    numbers = [str(number) for number in (chosen.channels if chosen else range(count))]
    kept = f"in {count} of the files' {chosen.of} channels" if chosen else f"in {count} channels"
    colours = ("grey", "magenta and green", "red, green and blue")[min(count, 3) - 1]
    return f"{kept}. Pictures show channel{'s' * (count > 1)} {', '.join(numbers[:3])}, counted from 0, as {colours}"


def are_grey(images: NDArray[np.uint8]) -> NDArray[np.bool_]:
    """For N × height × width × 3, from a grid of each one's pixels."""
    down, across = (max(1, side // 8) for side in images.shape[1:3])
    red, green, blue = np.moveaxis(images[:, ::down, ::across].astype(np.int16), 3, 0)
    return np.asarray(np.maximum(abs(red - green), abs(blue - green)).max((1, 2)) <= _MOST_TINT)
