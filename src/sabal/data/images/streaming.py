"""Decoding a dataset on all of a job's cores, straight into images.npy."""

import heapq
import math
import statistics
from collections import Counter
from concurrent.futures import Executor, ProcessPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from sabal.data.images.decoding import Glance, Preparation, Unreadable, decode, glance
from sabal.data.images.depth import widest
from sabal.data.sources.items import Item, Location
from sabal.data.splits import fingerprint
from sabal.files import require_space
from sabal.parallel import end_with_parent, ordered_map
from sabal.progress import progress
from sabal.records.datasets import Ranges

_SHORTER_SIDE = 224
_LONGEST_SIDE = 4 * _SHORTER_SIDE
_SAMPLE = 200
_BYTES_PER_CHUNK = 1 << 21


class Read(NamedTuple):
    """What is kept of one image besides its pixels."""

    content: bytes  # a fingerprint of the file, which does not change with `size`
    picture: bytes  # of the prepared pixels
    note: str


@dataclass
class Survey:
    """Of some images: for each, what was read or why nothing could be, and what they need between them."""

    outcomes: list[Read | str] = field(default_factory=list)
    colour: bool = False
    ranges: Ranges = field(default_factory=dict)

    def add(self, outcomes: list[Read | str], colour: bool, ranges: Ranges) -> None:
        self.outcomes += outcomes
        self.colour |= colour
        self.ranges = widest(self.ranges, ranges)


def stream(items: list[Item], size: list[int] | None, file: Path, threads: int) -> tuple[Preparation, Survey]:
    """Guesses size and channels from a sample, and starts again in the rare case that an image needs more."""
    locations = [item.location for item in items]
    with ProcessPoolExecutor(threads, initializer=end_with_parent) as pool:
        sample = sample_of(items, 16 if size else _SAMPLE)  # with `size`, it only saves a second pass
        seen = [each for each in pool.map(glance_at, [item.location for item in sample], chunksize=8) if each]
        height, width = size or usual_size([each.size for each in seen])
        channels = 3 if any(each.colour for each in seen) else 1
        preparation = Preparation(height, width, channels, widest(*(each.ranges for each in seen)))
        while True:
            survey = _write(pool, threads, locations, preparation, file)
            needed = replace(preparation, channels=3 if survey.colour else 1, ranges=survey.ranges)
            if needed == preparation:
                return preparation, survey
            preparation = needed


def sample_of(items: list[Item], count: int = _SAMPLE) -> list[Item]:
    """Chosen by name, so that one more image hardly changes it."""
    return heapq.nsmallest(count, items, key=lambda item: fingerprint(ascii(item.file).encode()))


def usual_size(sizes: list[tuple[int, int]]) -> tuple[int, int]:
    """The commonest size if most images have it, or else the median; scaled down to 224 on the shorter side."""
    if not sizes:
        return 1, 1
    (height, width), count = Counter(sizes).most_common(1)[0]
    if count <= len(sizes) / 2:
        side = statistics.median(min(size) for size in sizes)
        aspect = math.exp(statistics.median(math.log(columns / rows) for rows, columns in sizes))
        height, width = round(side * max(1, 1 / aspect)), round(side * max(1, aspect))
    scale = min(1, _SHORTER_SIDE / min(height, width), _LONGEST_SIDE / max(height, width))
    return max(1, round(height * scale)), max(1, round(width * scale))


def _write(pool: Executor, threads: int, locations: list[Location], preparation: Preparation, file: Path) -> Survey:
    shape = (preparation.height, preparation.width, preparation.channels)
    file.unlink(missing_ok=True)
    what = f"packing {len(locations):,} images at {shape[0]}×{shape[1]}, which a smaller size: would shrink,"
    require_space(file.parent, len(locations) * math.prod(shape), what)
    step = max(1, min(_BYTES_PER_CHUNK // math.prod(shape), len(locations) // (16 * threads)))
    chunks = (locations[start : start + step] for start in range(0, len(locations), step))
    survey = Survey()
    with file.open("wb") as packed, progress("decoding", len(locations), " images") as advance:
        _write_header(packed, (0, *shape))
        for pixels, part in ordered_map(pool, partial(_decode_all, preparation), chunks, ahead=3 * threads):
            packed.write(pixels)
            survey.add(part.outcomes, part.colour, part.ranges)
            advance(len(part.outcomes))
        packed.seek(0)
        _write_header(packed, (sum(isinstance(outcome, Read) for outcome in survey.outcomes), *shape))
    return survey


def _write_header(file: IO[bytes], shape: tuple[int, ...]) -> None:
    """NumPy pads this so that its length does not depend on the number of rows."""
    np.lib.format.write_array_header_1_0(file, {"descr": "|u1", "fortran_order": False, "shape": shape})


def glance_at(location: Location) -> Glance | None:
    try:
        return glance(location.read())
    except Unreadable:
        return None


def _decode_all(preparation: Preparation, locations: list[Location]) -> tuple[bytes, Survey]:
    survey, pixels = Survey(), []
    for location in locations:
        try:
            source = location.read()
            image = decode(source, preparation)
        except Unreadable as why:
            survey.outcomes.append(str(why))
            continue
        pixels.append(image.pixels.tobytes())
        survey.add([Read(fingerprint(source), fingerprint(pixels[-1]), image.note)], image.colour, image.ranges)
    return b"".join(pixels), survey
