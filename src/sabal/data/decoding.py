"""From a file to the pixels that a network sees. Training and prediction both come through here."""

import io
import math
import warnings
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, UnidentifiedImageError

MOST_PIXELS = 250_000_000
BACKGROUND = 128  # mid-grey, on which both black and white drawings stay visible
_FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "WEBP", "GIF", "PPM", "JPEG2000")
_RARER_FORMATS = ("AVIF", "HEIF")
_DEEP_MODES = ("I", "F", "I;16", "I;16L", "I;16B", "I;16N")
_TO_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

Ranges = dict[str, list[float]]  # for "integer" and "float" images deeper than 8 bits: the values of black and white
Source = bytes | NDArray[Any]  # a file's content, or an array of height × width or height × width × channels


class Unreadable(Exception):
    """Why a file gives no image."""


@dataclass(frozen=True)
class Preparation:
    """What is chosen once for a dataset, and stored with each model."""

    height: int
    width: int
    channels: int
    ranges: Ranges = field(default_factory=dict)


@dataclass(frozen=True)
class Decoded:
    pixels: NDArray[np.uint8]
    size: tuple[int, int]  # of the original, upright: height and width
    colour: bool
    ranges: Ranges  # that this image alone would need
    note: str


def decode(source: Source, preparation: Preparation) -> Decoded:
    try:
        with warnings.catch_warnings(action="ignore"):  # Pillow's, about odd metadata
            return _decode(source, preparation)
    except (Unreadable, MemoryError):
        raise
    except Image.DecompressionBombError:
        raise Unreadable(f"more than {MOST_PIXELS:,} pixels, which is sabal's limit") from None
    except UnidentifiedImageError:
        raise Unreadable("not an image" if len(source) else "an empty file") from None
    except Exception as error:  # decoders raise nearly every kind for a damaged file
        raise Unreadable(f"damaged or cut short ({error})") from None


def widest(*all_ranges: Ranges) -> Ranges:
    merged: Ranges = {}
    for ranges in all_ranges:
        for kind, (low, high) in ranges.items():
            known = merged.get(kind, [low, high])
            merged[kind] = [min(low, known[0]), max(high, known[1])]
    return merged


def _decode(source: Source, preparation: Preparation) -> Decoded:
    opened = _open(source) if isinstance(source, bytes) else source
    target, turn, note = (preparation.width, preparation.height), None, ""
    if isinstance(opened, Image.Image):
        if getattr(opened, "is_animated", False) and opened.format != "MPO":  # whose others are previews
            note = "the first of several frames"
        if opened.format != "TIFF":  # which Pillow turns upright itself
            turn = _TO_UPRIGHT.get(opened.getexif().get(ExifTags.Base.Orientation, 1))
        sideways = turn in [_TO_UPRIGHT[number] for number in (5, 6, 7, 8)]
        size = opened.size if sideways else opened.size[::-1]
        target = target[::-1] if sideways else target
        opened = _as_array_if_deep(opened, source)
    else:
        size = opened.shape[:2]
    image, ranges = (opened, {}) if isinstance(opened, Image.Image) else _from_array(opened, preparation.ranges)

    # A JPEG can be decoded at a half, a quarter or an eighth of its size, for a fraction of the work.
    drafted = image.draft(None, target)
    image, colour = _flattened(image)
    image = image.resize(target, Image.Resampling.BILINEAR, box=drafted[1] if drafted else None, reducing_gap=3)
    if turn is not None:
        image = image.transpose(turn)
    mode = "L" if preparation.channels == 1 else "RGB"
    pixels = np.asarray(image if image.mode == mode else image.convert(mode))
    return Decoded(pixels.reshape(preparation.height, preparation.width, -1), size, colour, ranges, note)


def _open(content: bytes) -> Image.Image | NDArray[Any]:
    Image.MAX_IMAGE_PIXELS = MOST_PIXELS // 2  # Pillow refuses at twice this
    try:
        return Image.open(io.BytesIO(content), formats=_FORMATS)
    except UnidentifiedImageError:
        if content[:4] in (b"II*\0", b"MM\0*"):  # a TIFF of a kind that Pillow lacks, such as float colour
            return _read_tiff(content)
        _register_heif()
        return Image.open(io.BytesIO(content), formats=_RARER_FORMATS)


@cache
def _register_heif() -> None:
    import pillow_heif

    pillow_heif.register_heif_opener()


def _read_tiff(content: bytes) -> NDArray[Any]:
    import tifffile

    with tifffile.TiffFile(io.BytesIO(content)) as tiff:
        page = tiff.pages.first
        if page.imagelength * page.imagewidth > MOST_PIXELS:
            raise Image.DecompressionBombError
        array = page.asarray()
        array = np.moveaxis(array, 0, -1) if page.axes.startswith("S") else array
        orientation = page.tags.valueof("Orientation", 1)
    array = array.swapaxes(0, 1) if orientation > 4 else array
    return array[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]


def _as_array_if_deep(image: Image.Image, content: Any) -> Image.Image | NDArray[Any]:
    """Pillow's `convert` turns deep grey images white, and it reads only the top byte of deep colour ones."""
    if image.mode in _DEEP_MODES:
        return np.asarray(image)
    if image.mode in ("RGB", "RGBA") and image.format == "TIFF":
        bits = image.getexif().get(ExifTags.Base.BitsPerSample, (8,))
        return _read_tiff(content) if max(np.atleast_1d(bits)) > 8 else image
    if image.format == "PNG" and content[24] == 16:  # the header's bit depth
        import imagecodecs

        return np.asarray(imagecodecs.png_decode(content))
    return image


def _from_array(array: NDArray[Any], ranges: Ranges) -> tuple[Image.Image, Ranges]:
    array = array.reshape(*array.shape[:2], -1)
    needed: Ranges = {}
    if array.shape[2] > 4:
        raise Unreadable(f"{array.shape[2]} channels, where sabal reads grey and colour")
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


def _flattened(image: Image.Image) -> tuple[Image.Image, bool]:
    """As mode L or RGB without transparency, and whether it is in colour."""
    colour = image.mode not in ("1", "L", "LA")
    if image.mode in ("P", "PA"):
        colour = bool(np.ptp(np.reshape(image.getpalette() or [0, 0, 0], (-1, 3)), axis=1).any())
    mode = "RGB" if colour else "L"
    if image.has_transparency_data:
        front = image.convert("RGBA")
        image = Image.alpha_composite(Image.new("RGBA", front.size, (BACKGROUND,) * 3), front)
    return (image if image.mode == mode else image.convert(mode)), colour
