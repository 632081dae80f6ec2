"""Whether the splits have come near the shares that were asked for, and what stands in the way if not."""

from statistics import mode

import numpy as np
from numpy.typing import NDArray

from sabal.data.dealing import MOST_EXCESS
from sabal.data.packed import TEST, VAL
from sabal.data.sources.items import Item
from sabal.errors import SabalError, some

_NAMES = {VAL: "validation", TEST: "test"}
_LEAST_PART = 1 / 3  # of what was asked


def check_shares(
    items: list[Item],
    units: NDArray[np.int64],
    splits: NDArray[np.uint8],
    is_new: NDArray[np.bool_],
    shares: dict[int, float],
    afresh: str,
    strata: int,
) -> list[str]:
    """Refuses what new images have made of the shares. Of sides that were all there before, it returns notes."""
    notes = []
    for side, share in shares.items():
        found, asked = int(np.sum(splits == side)), share * len(items)
        is_large = found > asked + MOST_EXCESS * len(items)
        if not share or not (is_large or found < _LEAST_PART * asked):
            continue
        outcome = f"{found / len(items):.0%} of the images are in the {_NAMES[side]} set, where {share:.0%} were asked"
        suspects = units[splits == side] if is_large else units
        members = np.flatnonzero(units == mode(suspects.tolist()))  # the largest unit
        is_to_blame = len(members) > max(2, asked)
        if is_to_blame and is_new[members].any():
            way_out = f"{afresh}, " if not is_new.all() else ""
            raise SabalError(f"{outcome} for, since {_cause([items[row] for row in members], len(items), way_out)}")
        if is_to_blame or abs(found - asked) > strata:  # each may be rounded by one image
            notes.append(
                f"{outcome} for, since images keep their sides, and duplicates and groups stay together. "
                "To deal afresh, delete the dataset's file in results/splits."
            )
    return notes


def _cause(members: list[Item], total: int, way_out: str) -> str:
    count, files = f"{len(members):,} of its {total:,} images", some((item.file for item in members), 3)
    other_shares = f"{way_out}or ask for other shares with split: {{val: ..., test: ...}}"
    if any(item.group is not None for item in members):
        return f"{count} are one group, and must stay together: {files}. Add groups or use finer ones, {other_shares}"
    return f"{count} are duplicates of each other, and must stay together: {files}. Remove copies, {other_shares}"
