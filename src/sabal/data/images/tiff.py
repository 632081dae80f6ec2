"""TIFF files that hold more than an ordinary picture. What their axes and samples mean is tifffile's word."""

import io
import logging
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import tifffile
from numpy.typing import NDArray
from tifffile import EXTRASAMPLE, PHOTOMETRIC

from sabal.config.schema import MOST_CHANNELS
from sabal.data.images.planes import FIRST_FRAME, Planes, Unreadable, channel_axis, require_within_limits

_GREY_OR_RGB = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.RGB)
_ALPHAS = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)
_CHANNEL_AXES = "CEHS"  # tifffile's letters for channels, wavelengths, lifetimes and samples
_FIRST_OF = {"Z": "the first of several depths was taken", "T": "the first of several times was taken"}

logging.getLogger("tifffile").setLevel(logging.CRITICAL)  # it reports odd tags at length


@dataclass(frozen=True)
class _Axes:
    letters: str
    shape: tuple[int, ...]

    def size(self, letters: str) -> int:
        return math.prod(size for letter, size in zip(self.letters, self.shape, strict=True) if letter in letters)

    def first_frame(self, array: NDArray[Any]) -> NDArray[Any]:
        """As height × width × channels."""
        kept = [letter for letter in self.letters if letter in _CHANNEL_AXES + "YX"]
        frame = array.reshape(self.shape)[tuple(slice(None) if letter in kept else 0 for letter in self.letters)]
        frame = np.moveaxis(frame, [kept.index("Y"), kept.index("X")], [0, 1])
        return frame.reshape(*frame.shape[:2], -1)


def read_tiff(content: bytes, chooses_channels: bool) -> Planes | None:
    """None for an ordinary picture, such as one in CMYK or with a palette, which Pillow reads."""
    with tifffile.TiffFile(io.BytesIO(content)) as tiff:
        page, series = tiff.pages.first, tiff.series[0]
        if tiff.is_ome and None in list(series.pages):
            raise Unreadable("one of several files of an OME image; export each image as one file")
        axes = _axes_of(series, chooses_channels)
        channels, pixels = axes.size(_CHANNEL_AXES), axes.size("YX")
        alphas = [place for place, kind in enumerate(page.extrasamples, -len(page.extrasamples)) if kind in _ALPHAS]
        has_alpha = alphas == [-1] and channels == page.samplesperpixel and channels in (2, 4)
        if _is_ordinary(page, axes, channels - has_alpha) and (has_alpha or not page.extrasamples):
            return None
        frames = math.prod(axes.shape) // max(1, pixels * channels)
        require_within_limits(axes.size("Y"), axes.size("X"), channels, frames, chooses_channels)
        array = _upright(axes.first_frame(series.asarray(maxworkers=1)), page.tags.valueof("Orientation", 1))
        if page.photometric == PHOTOMETRIC.MINISWHITE and array.dtype.kind == "u":
            array = (2**page.bitspersample - 1 - array).astype(array.dtype)
        notes = [_FIRST_OF[letter] for letter in _FIRST_OF if axes.size(letter) > 1]
        if (frames > 1 and not notes) or len(tiff.series) > 1:
            notes.append(FIRST_FRAME)
        if axes.letters != series.axes and channels > 1 and not chooses_channels:
            notes.append("an axis that the file does not name was taken as the channels")
        if has_alpha and np.ptp(array[..., -1]):
            notes.append("the last band, which the file declares as alpha, was taken as transparency")
        no_data = float(page.nodata) if "GDAL_NODATA" in page.tags else None
        return Planes.of(array, has_alpha, no_data, "; ".join(notes))


def _axes_of(series: tifffile.TiffPageSeries, chooses_channels: bool) -> _Axes:
    """QYX is how tifffile reports a plain array of three axes, whichever of them are the sides."""
    if series.axes != "QYX":
        return _Axes(series.axes, series.shape)
    if channel_axis(series.shape) == 2:
        return _Axes("YXC", series.shape)
    return _Axes("CYX" if series.shape[0] <= MOST_CHANNELS or chooses_channels else "QYX", series.shape)


def _is_ordinary(page: tifffile.TiffPage, axes: _Axes, channels: int) -> bool:
    if axes.size(_CHANNEL_AXES) > page.samplesperpixel:
        return False
    if page.photometric not in _GREY_OR_RGB or page.bitspersample < 8:
        return True
    return page.dtype == np.uint8 and channels == (3 if page.photometric == PHOTOMETRIC.RGB else 1)


def _upright(array: NDArray[Any], orientation: int) -> NDArray[Any]:
    array = array.swapaxes(0, 1) if orientation > 4 else array
    return array[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]
