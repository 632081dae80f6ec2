"""Choosing a dataset's size, channels and scales from its images."""

import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from sabal.data.images.decoding import GREY_OR_COLOUR, Glance, Preparation
from sabal.data.images.scales import Extent, scales_for
from sabal.errors import ConfigError
from sabal.records.datasets import EIGHT_BIT, ChosenChannels, PixelFormat

_SHORTER_SIDE = 224
_LONGEST_SIDE = 4 * _SHORTER_SIDE


def first_guess(seen: Sequence[Glance], size: list[int] | None, chosen: list[int] | None) -> Preparation:
    height, width = size or usual_size([each.size for each in seen])
    stored = usual_channels(each.channels for each in seen)
    if chosen and max(chosen) >= stored:
        message = f"its images have {stored} channel{'s' * (stored > 1)}, counted from 0, and so no {max(chosen)}"
        raise ConfigError("channels", message=message)
    alike = [each for each in seen if each.channels == stored]
    extents = [(each.depth, each.extent[chosen or slice(None)]) for each in alike if each.extent is not None]
    return preparation_for((height, width), stored, chosen, extents, any(each.depth == EIGHT_BIT for each in seen))


def preparation_for(
    size: tuple[int, int], stored: int, chosen: list[int] | None, extents: Iterable[tuple[str, Extent]], has_plain: bool
) -> Preparation:
    """`extents` are those of the deep images, each with its depth. `has_plain`: whether any other image has 8 bits."""
    channels = len(chosen) if chosen else stored
    by_depth = defaultdict(list)
    for depth, extent in extents:
        if len(extent) == channels:  # any other was decoded before the channels were known
            by_depth[depth].append(extent)
    scales = {depth: scales_for(by_depth[depth], depth) for depth in sorted(by_depth)}
    choice = ChosenChannels(chosen, stored) if chosen else None
    return Preparation(*size, channels, PixelFormat(scales, choice, has_plain))


def usual_channels(counts: Iterable[int]) -> int:
    """The commonest count. Grey and colour images count together, as colour if any is."""
    found = Counter(counts)
    pictures = max((count for count in GREY_OR_COLOUR if count in found), default=1)
    together = Counter(pictures if count in GREY_OR_COLOUR else count for count in found.elements())
    return max(sorted(together), key=together.__getitem__)


def usual_size(sizes: list[tuple[int, int]]) -> tuple[int, int]:
    """The commonest size if most images have it, or else the median; scaled down to 224 on the shorter side."""
    (height, width), count = Counter(sizes).most_common(1)[0]
    if count <= len(sizes) / 2:
        side = statistics.median(min(size) for size in sizes)
        aspect = math.exp(statistics.median(math.log(columns / rows) for rows, columns in sizes))
        height, width = round(side * max(1, 1 / aspect)), round(side * max(1, aspect))
    scale = min(1, _SHORTER_SIDE / min(height, width), _LONGEST_SIDE / max(height, width))
    return max(1, round(height * scale)), max(1, round(width * scale))
