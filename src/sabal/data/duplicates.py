"""Finding the pictures that occur more than once, exactly or nearly.

Two are near duplicates if they are far more like each other than either is like its other neighbours. A fixed
threshold could not serve both photographs and digits, of which any has many close likenesses.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sabal.data.likeness import correlations, signatures
from sabal.data.neighbours import nearest
from sabal.data.packed import Rows

_NEIGHBOURS = 12
_ORDINARY = 3  # the farthest of those, which show how alike different pictures are here
# Of two signatures, as a share of the farthest neighbour's. The second holds where that makes few candidates.
_MOST_DISTANCE = 0.7, 0.9
_FEW_CANDIDATES = 1500
_LEAST_CORRELATION = 0.85
_MOST_DIFFERENCE = 0.17  # as a share of the difference from an ordinary neighbour
_SMALLEST_SIDE = 16


class Pair(NamedTuple):
    one: int
    other: int
    similarity: float  # 1 only for the same pixels


def find_duplicates(images: NDArray[np.uint8], fingerprints: Sequence[bytes]) -> list[Pair]:
    """Most alike first. Each exact copy is paired with the first of its kind, which stands for all of them."""
    firsts: dict[bytes, int] = {}
    for row, fingerprint in enumerate(fingerprints):
        firsts.setdefault(fingerprint, row)
    pairs = [Pair(firsts[each], row, 1.0) for row, each in enumerate(fingerprints) if firsts[each] != row]
    if len(firsts) > _ORDINARY + 1 and min(images.shape[1:3]) >= _SMALLEST_SIDE:
        pairs += _near(images, np.array([firsts[each] for each in sorted(firsts)]))  # in an order without names
    return sorted(pairs, key=lambda pair: (-pair.similarity, pair))


def _near(images: NDArray[np.uint8], rows: Rows) -> list[Pair]:
    in_file_order = np.sort(rows)
    points = signatures(images, in_file_order)[np.searchsorted(in_file_order, rows)]
    neighbours, distances = nearest(points, min(_NEIGHBOURS, len(rows) - 1))
    ratios = distances[:, :-_ORDINARY] / distances[:, -1:].clip(1e-9)
    affordable = np.quantile(ratios, min(1, _FEW_CANDIDATES / ratios.size))
    ones, ranks = np.nonzero(ratios < np.clip(affordable, *_MOST_DISTANCE))
    pairs = np.unique(np.sort(np.column_stack([ones, neighbours[ones, ranks]])), axis=0)

    alike = correlations(images, *rows[pairs].T)
    kept = alike > _LEAST_CORRELATION
    for rank in range(1, _ORDINARY + 1):
        for side in pairs.T:
            ordinary = correlations(images, rows[side[kept]], rows[neighbours[side[kept], -rank]])
            kept[kept] = 1 - alike[kept] < _MOST_DIFFERENCE * (1 - ordinary)
    found = zip(np.sort(rows[pairs[kept]]).tolist(), alike[kept].tolist(), strict=True)
    return [Pair(one, other, min(0.9999, round(similarity, 4))) for (one, other), similarity in found]
