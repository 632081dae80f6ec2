"""A dataset's images, as the network sees them, for embedding in the page."""

import base64
import io

import numpy as np
from PIL import Image

from sabal.data.packed import TRAIN, Packed

_LONGEST_SIDE = 192
_LARGEST_LOSSLESS = 64 * 64
_MOST_SAMPLES = 200


def data_url(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def thumbnail(data: Packed, row: int) -> str:
    pixels = data.images[row]
    image = Image.fromarray(pixels if pixels.shape[2] > 1 else pixels[..., 0])
    image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    kind = "png" if image.width * image.height <= _LARGEST_LOSSLESS else "jpeg"
    buffer = io.BytesIO()
    image.save(buffer, kind)
    return data_url(buffer.getvalue(), f"image/{kind}")


def samples(data: Packed) -> list[list[int]]:
    """For each class, the rows of a few training images spread through it. Fewer, the more classes there are."""
    rows = data.rows(TRAIN)
    labels = data.labels[rows]
    per_class = max(1, min(8, _MOST_SAMPLES // len(data.classes)))
    chosen = []
    for label in range(len(data.classes)):
        members = rows[labels == label]
        count = min(per_class, len(members)) if label < _MOST_SAMPLES else 0
        chosen.append(members[np.linspace(0, len(members) - 1, count).astype(int)].tolist())
    return chosen
