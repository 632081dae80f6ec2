"""Decoding a dataset on all of a job's cores, straight into images.npy."""

import heapq
import math
import zlib
from collections import defaultdict
from concurrent.futures import Executor, ProcessPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from sabal.config.study import Packing
from sabal.data.images.choosing import first_guess, preparation_for
from sabal.data.images.decoding import Glance, Preparation, decode, glance
from sabal.data.images.planes import Unreadable
from sabal.data.images.scales import Extent
from sabal.data.sources.items import Item, Location
from sabal.data.splits import fingerprint
from sabal.errors import SabalError, some
from sabal.files import require_space
from sabal.parallel import end_with_parent, ordered_map
from sabal.progress import progress
from sabal.records.datasets import EIGHT_BIT

_SAMPLE = 200
_BYTES_PER_CHUNK = 1 << 21


class Read(NamedTuple):
    """What is kept of one image besides its pixels."""

    content: bytes  # a fingerprint of the file, which does not change with `size`
    picture: bytes  # of the prepared pixels
    note: str
    patient: str


@dataclass
class Survey:
    """Of some images: for each, what was read or why nothing could be, and what they need between them."""

    outcomes: list[tuple[bytes, bytes, str, str] | str] = field(
        default_factory=list
    )  # plain tuples are quick to pickle
    channels: set[int] = field(default_factory=set)
    depths: set[str] = field(default_factory=set)
    extents: list[tuple[str, Extent]] = field(default_factory=list)

    def reads(self) -> list[Read]:
        return [Read._make(outcome) for outcome in self.outcomes if not isinstance(outcome, str)]

    def add(self, other: "Survey") -> None:
        self.outcomes += other.outcomes
        self.channels |= other.channels
        self.depths |= other.depths
        self.extents += other.extents


def stream(items: list[Item], wanted: Packing, file: Path, threads: int) -> tuple[Preparation, Survey]:
    """Guesses channels and scales from a sample, and starts again if all the images together need others."""
    locations = [item.location for item in items]
    with ProcessPoolExecutor(threads, initializer=end_with_parent) as pool:
        seen = glances(items, bool(wanted.channels), pool)
        preparation = first_guess(seen, wanted.size, wanted.channels)
        while True:
            survey = _write(pool, threads, locations, preparation, file)
            size, stored = (preparation.height, preparation.width), max(survey.channels, default=1)
            needed = preparation_for(size, stored, wanted.channels, survey.extents, EIGHT_BIT in survey.depths)
            if (needed.stored_channels, needed.format.scales) == (
                preparation.stored_channels,
                preparation.format.scales,
            ):
                return needed, survey
            preparation = needed


def glances(items: list[Item], chooses_channels: bool = False, pool: Executor | None = None) -> list[Glance]:
    """At a sample, which is chosen by name so that one more image hardly changes it."""
    sample = heapq.nsmallest(_SAMPLE, items, key=lambda item: zlib.crc32(ascii(item.file).encode()))
    look, locations = partial(_glance_at, chooses_channels), [item.location for item in sample]
    outcomes = list(pool.map(look, locations, chunksize=8) if pool else map(look, locations))
    if seen := [each for each in outcomes if isinstance(each, Glance)]:
        return seen
    causes = [f"{item.file}: {why}" for item, why in zip(sample, outcomes, strict=True)]
    raise SabalError(f"its images cannot be read: {some(sorted(causes), 2)}")


def notes_on(items: list[Item], reads: list[Read], preparation: Preparation) -> list[str]:
    """What was done to some of the images, a sentence for each kind."""
    files_by_note = defaultdict(list)
    for item, read in zip(items, reads, strict=True):
        for note in read.note.split("; ") if read.note else ():
            files_by_note[note.partition(" (")[0]].append(item.file)
    notes = [
        f"In {len(files):,} image{'s' * (len(files) > 1)}, {note}: {some(files)}."
        for note, files in files_by_note.items()
    ]
    depths = [*[EIGHT_BIT] * preparation.format.has_eight_bit, *preparation.format.scales]
    if len(depths) > 1:
        notes.append(
            f"There are {' and '.join(depths)} images, and each kind has a scale of its own. "
            "If the kind goes with the class, a network can learn that instead."
        )
    return notes


def _write(pool: Executor, threads: int, locations: list[Location], preparation: Preparation, file: Path) -> Survey:
    shape = (preparation.height, preparation.width, preparation.channels)
    file.unlink(missing_ok=True)
    what = f"packing {len(locations):,} images at {shape[0]}×{shape[1]}, which a smaller size: would shrink,"
    require_space(file.parent, len(locations) * math.prod(shape), what)
    step = max(1, min(_BYTES_PER_CHUNK // math.prod(shape), len(locations) // (16 * threads)))
    chunks = (list(map(tuple, locations[start : start + step])) for start in range(0, len(locations), step))
    survey = Survey()
    with file.open("wb") as packed, progress("decoding", len(locations), " images") as advance:
        _write_header(packed, (0, *shape))
        for pixels, part in ordered_map(pool, partial(_decode_all, preparation), chunks, ahead=3 * threads):
            packed.write(pixels)
            survey.add(part)
            advance(len(part.outcomes))
        packed.seek(0)
        _write_header(packed, (sum(not isinstance(outcome, str) for outcome in survey.outcomes), *shape))
    return survey


def _write_header(file: IO[bytes], shape: tuple[int, ...]) -> None:
    """NumPy pads this so that its length does not depend on the number of rows."""
    np.lib.format.write_array_header_1_0(file, {"descr": "|u1", "fortran_order": False, "shape": shape})


def _glance_at(chooses_channels: bool, location: Location) -> Glance | str:
    try:
        return glance(location.read(), chooses_channels)
    except Unreadable as why:
        return str(why)


def _decode_all(preparation: Preparation, locations: list[tuple[Any, ...]]) -> tuple[bytes, Survey]:
    survey, pixels = Survey(), []
    for location in map(Location._make, locations):
        try:
            source = location.read()
            image = decode(source, preparation)
        except Unreadable as why:
            survey.outcomes.append(str(why))
            continue
        pixels.append(image.pixels.tobytes())
        survey.outcomes.append((fingerprint(source), fingerprint(pixels[-1]), image.remarks(), image.patient))
        survey.channels.add(image.stored_channels)
        survey.depths.add(image.depth)
        if image.extent is not None:
            survey.extents.append((image.depth, image.extent))
    return b"".join(pixels), survey
