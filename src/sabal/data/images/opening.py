"""Opening a file of any format: as a picture, which Pillow decodes when asked, or as planes of measurements."""

import io
import re
from functools import cache
from typing import Any, NamedTuple

import imagecodecs
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from sabal.data.images.planes import FIRST_FRAME, MOST_PIXELS, Planes, read_npy, require_within_limits

_FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "WEBP", "GIF", "PPM", "JPEG2000")
_RARER_FORMATS = ("AVIF", "HEIF")
_DEEP_MODES = ("I", "F", "I;16", "I;16L", "I;16B", "I;16N")
_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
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


class Opened(NamedTuple):
    image: Image.Image | Planes
    turn: Image.Transpose | None = None  # that makes it upright
    note: str = ""

    @property
    def is_sideways(self) -> bool:
        return self.turn in _SIDEWAYS

    @property
    def size(self) -> tuple[int, int]:
        """Height and width, when upright."""
        height, width = self.image.values.shape[:2] if isinstance(self.image, Planes) else self.image.size[::-1]
        return (width, height) if self.is_sideways else (height, width)

    @property
    def channels(self) -> int:
        """Without transparency."""
        if isinstance(self.image, Planes):
            return int(self.image.values.shape[2])
        if self.image.mode in ("P", "PA"):
            return 3 if np.ptp(np.reshape(self.image.getpalette() or [0, 0, 0], (-1, 3)), axis=1).any() else 1
        return 1 if self.image.mode in ("1", "L", "LA") else 3


def as_array_if_plain(content: bytes) -> Source:
    """For a small PNG, Pillow takes several times as long to set up as libpng does to decode it."""
    if not _SMALL_PLAIN_PNG.match(content) or any(map(content.__contains__, _CHUNKS_THAT_MATTER)):
        return content
    try:
        pixels = imagecodecs.png_decode(content)
    except (imagecodecs.PngError, ValueError):
        return content  # the general path says what is wrong with it
    return pixels if pixels.ndim == 3 else pixels[..., None]


def open_image(source: Source, chooses_channels: bool) -> Opened:
    if planes := _planes_in(source, chooses_channels):
        return Opened(planes, None, planes.note)
    assert isinstance(source, bytes)
    picture = _picture_in(source)
    several = getattr(picture, "is_animated", False) and picture.format != "MPO"  # whose others are previews
    # Pillow turns a TIFF upright by itself.
    turn = None if picture.format == "TIFF" else _TO_UPRIGHT.get(picture.getexif().get(ExifTags.Base.Orientation, 1))
    return Opened(_as_planes_if_deep(picture, source), turn, FIRST_FRAME if several else "")


def as_source(picture: Image.Image) -> Source:
    """A picture in memory, as a file that loses nothing of it."""
    if picture.mode in _DEEP_MODES:
        return np.asarray(ImageOps.exif_transpose(picture))
    if picture.mode in ("L", "RGB") and not picture.has_transparency_data:
        return np.atleast_3d(np.asarray(ImageOps.exif_transpose(picture)))
    ImageOps.exif_transpose(picture).save(file := io.BytesIO(), "png" if picture.has_transparency_data else "tiff")
    return file.getvalue()


def _planes_in(source: Source, chooses_channels: bool) -> Planes | None:
    if not isinstance(source, bytes):
        height, width, channels = np.atleast_3d(source).shape
        require_within_limits(height, width, channels, 1, chooses_channels)
        return Planes.of(source)
    if source[128:132] == b"DICM":  # first, since its preamble may be that of a TIFF
        from sabal.data.images.dicom import read_dicom

        return read_dicom(source)
    if source.startswith(_TIFF_STARTS):
        from sabal.data.images.tiff import read_tiff

        return read_tiff(source, chooses_channels)
    return read_npy(source, chooses_channels) if source.startswith(b"\x93NUMPY") else None


def _picture_in(content: bytes) -> Image.Image:
    Image.MAX_IMAGE_PIXELS = MOST_PIXELS // 2  # Pillow refuses at twice this
    try:
        return Image.open(io.BytesIO(content), formats=_FORMATS)
    except UnidentifiedImageError:
        _register_heif()
        return Image.open(io.BytesIO(content), formats=_RARER_FORMATS)


@cache
def _register_heif() -> None:
    import pillow_heif

    pillow_heif.register_heif_opener()


def _as_planes_if_deep(picture: Image.Image, content: bytes) -> Image.Image | Planes:
    """Pillow's `convert` turns deep grey images white, and it reads only the top byte of deep colour ones."""
    if picture.format == "PNG" and content[24] == 16:  # the header's bit depth
        values = np.atleast_3d(imagecodecs.png_decode(content))
        return Planes.of(values, has_alpha=values.shape[2] in (2, 4))
    return Planes.of(np.asarray(picture)) if picture.mode in _DEEP_MODES else picture
