"""Finding the pictures that occur more than once, exactly or nearly.

Two are near duplicates if they are far more like each other than either is like its other neighbours. A fixed
threshold could not serve both photographs and digits, of which any has many close likenesses.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sabal.data.duplicates.likeness import correlations, signatures
from sabal.data.duplicates.neighbours import nearest
from sabal.data.packed import Pair, Rows

_NEIGHBOURS = 12
_ORDINARY = 3  # the farthest of those, which show how alike different pictures are here
# Of two signatures, as a share of the farthest neighbour's. The second holds where that makes few candidates.
_MOST_DISTANCE = 0.7, 0.9
_FEW_CANDIDATES = 1500
_LEAST_CORRELATION = 0.85
_MOST_DIFFERENCE = 0.17  # as a share of the difference from an ordinary neighbour
# For a picture with more near copies than neighbours, both as shares of what is usual for the dataset.
_CROWDED_DISTANCE, _CROWDED_DIFFERENCE = 0.5, 0.05
_SAMPLE = 200
SMALLEST_SIDE = 16


def find_duplicates(images: NDArray[np.uint8], fingerprints: Sequence[bytes], threads: int = 1) -> list[Pair]:
    """Most alike first. Each exact copy is paired with the first of its kind, which stands for all of them."""
    firsts: dict[bytes, int] = {}
    for row, fingerprint in enumerate(fingerprints):
        firsts.setdefault(fingerprint, row)
    pairs = [Pair(firsts[each], row, 1.0) for row, each in enumerate(fingerprints) if firsts[each] != row]
    if len(firsts) > _ORDINARY + 1 and min(images.shape[1:3]) >= SMALLEST_SIDE:
        rows = np.array([firsts[each] for each in sorted(firsts)])  # in an order that names do not change
        pairs += _near(images, rows, threads)
    return sorted(pairs, key=lambda pair: (-pair.similarity, pair))


def _near(images: NDArray[np.uint8], rows: Rows, threads: int) -> list[Pair]:
    in_file_order = np.sort(rows)
    points = signatures(images, in_file_order)[np.searchsorted(in_file_order, rows)]
    neighbours, distances = nearest(points, min(_NEIGHBOURS, len(rows) - 1), threads)
    search = _Search(images, rows, neighbours, distances)
    found = search.standing_out() | search.crowded()
    in_rows = np.sort(rows[np.array(list(found), int).reshape(-1, 2)]).tolist()
    return [
        Pair(one, other, min(0.9999, round(alike, 4)))
        for (one, other), alike in zip(in_rows, found.values(), strict=True)
    ]


@dataclass(frozen=True)
class _Search:
    """Pictures are named by their places in `rows`."""

    images: NDArray[np.uint8]
    rows: Rows
    neighbours: Rows
    distances: NDArray[np.float32]

    def standing_out(self) -> dict[tuple[int, int], float]:
        ratios = self.distances[:, :-_ORDINARY] / self.distances[:, -1:].clip(1e-9)
        affordable = np.quantile(ratios, min(1, _FEW_CANDIDATES / ratios.size))
        pairs = self._pairs(*np.nonzero(ratios < np.clip(affordable, *_MOST_DISTANCE)))
        alike = self._alike(*pairs.T)
        kept = alike > _LEAST_CORRELATION
        for rank in range(1, _ORDINARY + 1):
            for side in pairs.T:
                ordinary = self._alike(side[kept], self.neighbours[side[kept], -rank])
                kept[kept] = 1 - alike[kept] < _MOST_DIFFERENCE * (1 - ordinary)
        return dict(zip(map(tuple, pairs[kept].tolist()), alike[kept].tolist(), strict=True))

    def crowded(self) -> dict[tuple[int, int], float]:
        """Pictures whose neighbours are all copies too, so that none stands out."""
        farthest = self.neighbours[:, -1]
        dense = np.flatnonzero(self.distances[:, -1] < _CROWDED_DISTANCE * np.median(self.distances[:, -1]))
        sample = np.arange(min(_SAMPLE, len(self.rows)))  # their order is that of their hashes
        usual = min(1, float(np.median(1 - self._alike(sample, farthest[sample]))))
        is_crowded = np.zeros(len(self.rows), bool)
        is_crowded[dense] = 1 - self._alike(dense, farthest[dense]) < _CROWDED_DIFFERENCE * usual
        # In a crowd of copies each is crowded. A plain picture that is like many others is crowded alone.
        is_crowded &= is_crowded[self.neighbours].sum(1) >= _NEIGHBOURS - _ORDINARY
        pairs = self._pairs(*np.nonzero(is_crowded[:, None] | is_crowded[self.neighbours]))
        least = max(_LEAST_CORRELATION, 1 - _MOST_DIFFERENCE * usual)
        alike = self._alike(*pairs.T)
        return dict(zip(map(tuple, pairs[alike > least].tolist()), alike[alike > least].tolist(), strict=True))

    def _pairs(self, places: Rows, ranks: Rows) -> Rows:
        return np.unique(np.sort(np.column_stack([places, self.neighbours[places, ranks]])), axis=0)

    def _alike(self, ones: Rows, others: Rows) -> NDArray[np.float32]:
        return correlations(self.images, self.rows[ones], self.rows[others])
