"""A dataset's images, as the network sees them, for embedding in the page."""

import base64
import io
from collections import defaultdict
from typing import Any

import numpy as np
from PIL import Image

from sabal.data.images import showing
from sabal.data.packed import TRAIN, Dataset

_LONGEST_SIDE = 160
_LARGEST_LOSSLESS = 32 * 32
_ALBUM_BYTES, _LEAST_BYTES_EACH = 4_500_000, 100_000


def data_url(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def thumbnail(data: Dataset, row: int) -> str:
    return _encoded(_small(data, row))


def with_heat(data: Dataset, row: int, heat: list[list[float]]) -> str:
    return _encoded(showing.with_heat(_small(data, row), heat))


def spread(items: list[Any], count: int) -> list[Any]:
    """At most `count`, evenly from the first to the last."""
    return [items[at] for at in np.linspace(0, len(items) - 1, min(count, len(items))).round().astype(int)]


def samples(data: Dataset, most: int) -> list[list[int]]:
    """For each class, the rows of a few training images spread through it. Fewer, the more classes there are."""
    rows, per_class = data.rows(TRAIN), max(1, min(8, most // len(data.classes)))
    examples = data.problem.examples(data.labels[rows])
    return [spread(rows[own].tolist(), per_class) if label < most else [] for label, own in enumerate(examples)]


class Album:
    """The pictures that the cells of confusion matrices open. Models share them, and the first may add the most."""

    def __init__(self) -> None:
        self._unspent = _ALBUM_BYTES
        self._numbers: dict[tuple[object, int], int] = {}
        self.pictures: list[tuple[str, str]] = []  # a file's name, and its image

    def cells(self, data: Dataset, files: list[str], wanted: list[tuple[str, int, float]]) -> dict[str, list[Any]]:
        """For each cell, the numbers of its pictures with their confidences."""
        cells, room = defaultdict(list), max(_LEAST_BYTES_EACH, self._unspent // 3)
        for cell, row, confidence in wanted:
            if (data.folder, row) not in self._numbers:
                if room <= 0:
                    continue
                self._numbers[data.folder, row] = len(self.pictures)
                self.pictures.append((files[row], thumbnail(data, row)))
                size = sum(map(len, self.pictures[-1]))
                room, self._unspent = room - size, self._unspent - size
            cells[cell].append((self._numbers[data.folder, row], confidence))
        return cells


def _small(data: Dataset, row: int) -> Image.Image:
    image = showing.for_the_eye(data.images[row])
    image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    return image


def _encoded(image: Image.Image) -> str:
    kind = "png" if image.width * image.height <= _LARGEST_LOSSLESS else "jpeg"
    buffer = io.BytesIO()
    image.save(buffer, kind, optimize=kind == "jpeg")
    return data_url(buffer.getvalue(), f"image/{kind}")
