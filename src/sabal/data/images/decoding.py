"""From a file to the pixels that a network sees. Training and prediction both come through here."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, UnidentifiedImageError

from sabal.data.images.opening import Opened, Source, as_array_if_plain, open_image
from sabal.data.images.planes import TOO_MANY_PIXELS, Planes, Unreadable
from sabal.data.images.scales import Extent, Scaled, extent_of, scales_for, to_eight_bits
from sabal.records.datasets import EIGHT_BIT, PixelFormat

BACKGROUND = 128  # mid-grey, on which both black and white drawings stay visible
GREY_OR_COLOUR = (1, 3)  # the two counts of channels that can stand in for each other
_FEWEST_LEVELS = 8


@dataclass(frozen=True)
class Preparation:
    """What is chosen once for a dataset, and stored with each model."""

    height: int
    width: int
    channels: int
    format: PixelFormat = field(default_factory=PixelFormat)

    @property
    def stored_channels(self) -> int:
        return self.format.chosen.of if self.format.chosen else self.channels


class Decoded(NamedTuple):
    pixels: NDArray[np.uint8]
    stored_channels: int
    note: str = ""
    depth: str = EIGHT_BIT
    extent: Extent | None = None  # if it is deeper than 8 bits
    clipped: float = 0  # the share of its values that lie beyond the scale
    patient: str = ""

    def remarks(self, harmless_clipping: float = 0) -> str:
        if self.clipped <= harmless_clipping:
            return self.note
        clipping = f"values beyond the scale were clipped ({100 * self.clipped:.3g}%)"
        return f"{self.note}; {clipping}" if self.note else clipping


@dataclass(frozen=True)
class Glance:
    size: tuple[int, int]  # height and width, when upright
    channels: int
    depth: str
    extent: Extent | None  # of each of its channels, if it is deeper than 8 bits
    note: str
    patient: str = ""


def decode(source: Source, preparation: Preparation) -> Decoded:
    source = as_array_if_plain(source) if isinstance(source, bytes) else source
    shape = (preparation.height, preparation.width, preparation.channels)
    is_ready = isinstance(source, np.ndarray) and source.dtype == np.uint8 and source.shape == shape
    if is_ready and not preparation.format.chosen:
        return Decoded(np.asarray(source), preparation.channels)
    with _explaining(source):
        opened = open_image(source, bool(preparation.format.chosen))
        found, expected = opened.channels, preparation.stored_channels
        if found != expected and not (found in GREY_OR_COLOUR and expected in GREY_OR_COLOUR):
            raise Unreadable(f"another number of channels ({found}, not {expected})")
        if isinstance(opened.image, Planes):
            return _of_planes(opened.image, opened, preparation)
        return Decoded(_of_picture(opened.image, opened, preparation), found, opened.note)


def glance(source: Source, chooses_channels: bool = False) -> Glance:
    """Of an ordinary picture, only the header is decoded."""
    with _explaining(source):
        opened = open_image(source, chooses_channels)
        if not isinstance(planes := opened.image, Planes):
            return Glance(opened.size, opened.channels, EIGHT_BIT, None, opened.note)
        extent = None if planes.depth == EIGHT_BIT else extent_of(planes)
        return Glance(opened.size, opened.channels, planes.depth, extent, opened.note, planes.patient)


@contextmanager
def _explaining(source: Source) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):  # the decoders', about odd metadata
            yield
    except (Unreadable, MemoryError):
        raise
    except Image.DecompressionBombError:
        raise Unreadable(TOO_MANY_PIXELS) from None
    except UnidentifiedImageError:
        raise Unreadable("not an image" if len(source) else "an empty file") from None
    except Exception as error:  # decoders raise nearly every kind for a damaged file
        raise Unreadable(f"damaged or cut short ({error})") from None


def _of_picture(picture: Image.Image, opened: Opened, preparation: Preparation) -> NDArray[np.uint8]:
    target = _target(opened, preparation)
    # A JPEG can be decoded at a half, a quarter or an eighth of its size, for a fraction of the work.
    drafted = picture.draft(None, target)
    picture = _flattened(picture, "RGB" if opened.channels == 3 else "L")
    picture = _fitted(picture, opened, target, drafted[1] if drafted else None)
    pixels = _as_array(_in_mode(picture, "L" if preparation.stored_channels == 1 else "RGB"))
    return pixels[..., preparation.format.chosen.channels] if preparation.format.chosen else pixels


def _of_planes(planes: Planes, opened: Opened, preparation: Preparation) -> Decoded:
    if opened.channels < preparation.stored_channels:  # grey among colour
        planes = replace(planes, values=planes.values.repeat(3, axis=2))
    if preparation.format.chosen:
        planes = replace(planes, values=planes.values[..., preparation.format.chosen.channels])
    extent, scaled, notes = None, Scaled(planes.values, 0), [opened.note] if opened.note else []
    if planes.depth != EIGHT_BIT:
        extent = extent_of(planes)
        scales = preparation.format.scales.get(planes.depth) or scales_for([extent], planes.depth)
        scaled = to_eight_bits(planes, scales)
        levels = np.ptp(extent[:, :2], axis=1) / np.ptp(scales, axis=1) * 255
        if 0 < np.nan_to_num(levels).max() < _FEWEST_LEVELS:
            notes.append(f"the scale leaves fewer than {_FEWEST_LEVELS} grey levels")
    pixels = scaled.pixels
    if planes.opacity is not None:
        pixels = (BACKGROUND + planes.opacity[..., None] * (pixels - np.float32(BACKGROUND))).round().astype(np.uint8)
    target = _target(opened, preparation)
    if opened.turn is not None or pixels.shape[:2] != target[::-1]:
        pictures = map(Image.fromarray, np.moveaxis(pixels, 2, 0))
        pixels = np.dstack([_as_array(_fitted(picture, opened, target)) for picture in pictures])
    if pixels.shape[2] > preparation.channels:  # colour for a model of grey images
        pixels = _as_array(Image.fromarray(np.ascontiguousarray(pixels)).convert("L"))
    clipped = scaled.clipped / planes.values.size
    return Decoded(pixels, opened.channels, "; ".join(notes), planes.depth, extent, clipped, planes.patient)


def _target(opened: Opened, preparation: Preparation) -> tuple[int, int]:
    """Width and height, before the image is turned."""
    return (preparation.height, preparation.width) if opened.is_sideways else (preparation.width, preparation.height)


def _fitted(
    picture: Image.Image, opened: Opened, target: tuple[int, int], box: tuple[int, int, float, float] | None = None
) -> Image.Image:
    picture = picture.resize(target, Image.Resampling.BILINEAR, box=box, reducing_gap=3)
    return picture if opened.turn is None else picture.transpose(opened.turn)


def _flattened(picture: Image.Image, mode: str) -> Image.Image:
    if picture.has_transparency_data:
        front = picture.convert("RGBA")
        picture = Image.alpha_composite(Image.new("RGBA", front.size, (BACKGROUND,) * 3), front)
    return _in_mode(picture, mode)


def _as_array(picture: Image.Image) -> NDArray[np.uint8]:
    return np.asarray(picture).reshape(picture.height, picture.width, -1)


def _in_mode(picture: Image.Image, mode: str) -> Image.Image:
    return picture if picture.mode == mode else picture.convert(mode)
