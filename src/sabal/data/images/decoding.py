"""From a file to the pixels that a network sees. Training and prediction both come through here."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import imagecodecs
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, UnidentifiedImageError

from sabal.data.images.depth import to_eight_bits
from sabal.records.datasets import Ranges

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
_SIDEWAYS = [_TO_UPRIGHT[number] for number in (5, 6, 7, 8)]
# Under 512 pixels a side, 8 bits, and grey or RGB. The chunks hold transparency, frames, orientation and profiles.
_SMALL_PLAIN_PNG = re.compile(rb"\x89PNG.{8}IHDR(\0\0[\0\1].){2}\x08[\0\2]", re.DOTALL)
_CHUNKS_THAT_MATTER = (b"tRNS", b"acTL", b"eXIf", b"Raw profile", b"XML:com.adobe.xmp", b"iCCP")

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
    colour: bool
    ranges: Ranges  # that this image alone would need
    note: str


@dataclass(frozen=True)
class Glance:
    size: tuple[int, int]  # height and width, when upright
    colour: bool
    ranges: Ranges


def decode(source: Source, preparation: Preparation) -> Decoded:
    source = _as_array_if_plain(source) if isinstance(source, bytes) else source
    shape = (preparation.height, preparation.width, preparation.channels)
    if isinstance(source, np.ndarray) and source.dtype == np.uint8 and source.shape == shape:
        return Decoded(source, preparation.channels == 3, {}, "")
    with _explaining(source):
        return _decode(source, preparation)


def glance(source: Source) -> Glance:
    """From the header alone, unless the image is deep."""
    with _explaining(source):
        opened, turn, _ = _opened(source)
        image, ranges = (opened, {}) if isinstance(opened, Image.Image) else to_eight_bits(opened, {})
        return Glance(image.size if turn in _SIDEWAYS else image.size[::-1], _is_colour(image), ranges)


@contextmanager
def _explaining(source: Source) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):  # Pillow's, about odd metadata
            yield
    except (Unreadable, MemoryError):
        raise
    except Image.DecompressionBombError:
        raise Unreadable(f"more than {MOST_PIXELS:,} pixels, which is sabal's limit") from None
    except UnidentifiedImageError:
        raise Unreadable("not an image" if len(source) else "an empty file") from None
    except Exception as error:  # decoders raise nearly every kind for a damaged file
        raise Unreadable(f"damaged or cut short ({error})") from None


def _as_array_if_plain(content: bytes) -> Source:
    """For a small PNG, Pillow takes several times as long to set up as libpng does to decode it."""
    if not _SMALL_PLAIN_PNG.match(content) or any(chunk in content for chunk in _CHUNKS_THAT_MATTER):
        return content
    try:
        return np.atleast_3d(imagecodecs.png_decode(content))
    except (imagecodecs.PngError, ValueError):
        return content  # the general path says what is wrong with it


def _opened(source: Source) -> tuple[Image.Image | NDArray[Any], Image.Transpose | None, str]:
    """The image, how to turn it upright, and a note for the manifest."""
    opened = _open(source) if isinstance(source, bytes) else source
    if not isinstance(opened, Image.Image):
        return opened, None, ""
    several = getattr(opened, "is_animated", False) and opened.format != "MPO"  # whose others are previews
    # Pillow turns a TIFF upright by itself.
    turn = None if opened.format == "TIFF" else _TO_UPRIGHT.get(opened.getexif().get(ExifTags.Base.Orientation, 1))
    return _as_array_if_deep(opened, source), turn, "the first of several frames" if several else ""


def _decode(source: Source, preparation: Preparation) -> Decoded:
    opened, turn, note = _opened(source)
    image, ranges = (opened, {}) if isinstance(opened, Image.Image) else to_eight_bits(opened, preparation.ranges)
    target = (preparation.height, preparation.width) if turn in _SIDEWAYS else (preparation.width, preparation.height)
    # A JPEG can be decoded at a half, a quarter or an eighth of its size, for a fraction of the work.
    drafted = image.draft(None, target)
    colour = _is_colour(image)
    image = _flattened(image, "RGB" if colour else "L")
    image = image.resize(target, Image.Resampling.BILINEAR, box=drafted[1] if drafted else None, reducing_gap=3)
    if turn is not None:
        image = image.transpose(turn)
    mode = "L" if preparation.channels == 1 else "RGB"
    pixels = np.asarray(image if image.mode == mode else image.convert(mode))
    return Decoded(pixels.reshape(preparation.height, preparation.width, -1), colour, ranges, note)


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
        return np.asarray(imagecodecs.png_decode(content))
    return image


def _is_colour(image: Image.Image) -> bool:
    if image.mode in ("P", "PA"):
        return bool(np.ptp(np.reshape(image.getpalette() or [0, 0, 0], (-1, 3)), axis=1).any())
    return image.mode not in ("1", "L", "LA")


def _flattened(image: Image.Image, mode: str) -> Image.Image:
    if image.has_transparency_data:
        front = image.convert("RGBA")
        image = Image.alpha_composite(Image.new("RGBA", front.size, (BACKGROUND,) * 3), front)
    return image if image.mode == mode else image.convert(mode)
