"""Finding the pictures that occur more than once, exactly or nearly.

Two are near duplicates if they are far more like each other than either is like its other neighbours. A fixed
threshold could not serve both photographs and digits, of which any has many close likenesses.

Comparing every pair would take too long. So `pictures` makes thumbnails, `descriptors` describes each in a few numbers,
and `neighbours` and `parts` find those that are close. `alignment` finds where a crop lies, and `likeness` then
compares the few pairs that are left.

Splits follow from the result, so it must be the same on every processor. Each sum is therefore either exact, or is
taken in double precision and then rounded far more coarsely, which removes what the order of its terms adds.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from sabal.data.duplicates.alignment import aligned
from sabal.data.duplicates.descriptors import BOXES, layouts, signatures
from sabal.data.duplicates.likeness import correlations
from sabal.data.duplicates.neighbours import nearest
from sabal.data.duplicates.parts import nearest_parts
from sabal.data.duplicates.pictures import Doubles, Thumbnails, thumbnails
from sabal.data.packed import Pair, Rows

Found = dict[tuple[int, int], float]  # the correlation of each pair
_NEIGHBOURS = 12
_ORDINARY = 3  # the farthest of those, which show how alike different pictures are here
# Of two signatures, as a share of the farthest neighbour's. The second holds where that makes few candidates.
_MOST_DISTANCE = 0.72, 0.9
_FEW_CANDIDATES, _FEW_CANDIDATES_EACH = 1500, 0.08  # whichever is more
_LEAST_CORRELATION = 0.85
_MOST_DIFFERENCE = 0.17  # as a share of the difference from an ordinary neighbour
# For a picture with more near copies than neighbours, both as shares of what is usual for the dataset.
_CROWDED_DISTANCE, _CROWDED_DIFFERENCE = 0.5, 0.05
_SAMPLE = 200
# A crop's box is fitted freely, which makes different pictures more alike too, so more is asked of it.
_LEAST_CROP_CORRELATION, _MOST_CROP_DIFFERENCE = 0.95, 0.12
_CROP_CANDIDATES, _MOST_CROP_CANDIDATES_EACH = 30_000, 16  # in all, though each picture has one at least
SMALLEST_SIDE = 16


def find_duplicates(images: NDArray[np.uint8], fingerprints: Sequence[bytes], threads: int = 1) -> list[Pair]:
    """Most alike first. Each exact copy is paired with the first of its kind, which stands for all of them."""
    firsts: dict[bytes, int] = {}
    for row, fingerprint in enumerate(fingerprints):
        firsts.setdefault(fingerprint, row)
    pairs = [Pair(firsts[each], row, 1.0) for row, each in enumerate(fingerprints) if firsts[each] != row]
    if len(firsts) > _ORDINARY + 1 and min(images.shape[1:3]) >= SMALLEST_SIDE:
        rows = np.array([firsts[each] for each in sorted(firsts)])  # in an order that names do not change
        with threadpool_limits(1):
            pairs += _near(images, rows, threads)
    return sorted(pairs, key=lambda pair: (-pair.similarity, pair))


def _near(images: NDArray[np.uint8], rows: Rows, threads: int) -> list[Pair]:
    in_file_order = np.sort(rows)
    small = thumbnails(images, in_file_order, threads)[np.searchsorted(in_file_order, rows)]
    neighbours, distances = nearest(signatures(small, threads), min(_NEIGHBOURS, len(rows) - 1), threads)
    search = _Search(images, rows, neighbours, distances, threads)
    found = search.standing_out() | search.crowded()
    found |= search.cropped(small, found)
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
    threads: int

    def standing_out(self) -> Found:
        ratios = self.distances[:, :-_ORDINARY] / self.distances[:, -1:].clip(1e-9)
        few = max(_FEW_CANDIDATES, _FEW_CANDIDATES_EACH * len(ratios))
        affordable = np.quantile(ratios, min(1, few / ratios.size))
        pairs = self._pairs(*np.nonzero(ratios < np.clip(affordable, *_MOST_DISTANCE)))
        alike = self._alike(*pairs.T)
        return self._far_above_ordinary(pairs, alike, _LEAST_CORRELATION, _MOST_DIFFERENCE)

    def crowded(self) -> Found:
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

    def cropped(self, small: Thumbnails, known: Found) -> Found:
        """Pictures that are a part of another. Pairs that are `known` are not looked at again."""
        crops, wholes, guesses = self._likely_crops(small)
        if not len(crops):
            return {}
        boxes = aligned(small, crops, wholes, BOXES[guesses], self.threads)
        fitting = np.flatnonzero(~np.isnan(boxes[:, 0, 0]))
        pairs, firsts = np.unique(np.sort(np.column_stack([crops, wholes])[fitting]), return_index=True, axis=0)
        is_new = np.array([(one, other) not in known for one, other in pairs.tolist()], bool)
        new = fitting[firsts[is_new]]
        alike = self._alike(crops[new], wholes[new], boxes[new])
        return self._far_above_ordinary(pairs[is_new], alike, _LEAST_CROP_CORRELATION, _MOST_CROP_DIFFERENCE)

    def _likely_crops(self, small: Thumbnails) -> tuple[Rows, Rows, Rows]:
        """Pictures that are nearer to a box of another than to an ordinary picture; the others; and the boxes."""
        points = layouts(small, self.threads)
        count = min(max(1, _CROP_CANDIDATES // len(small)), _MOST_CROP_CANDIDATES_EACH)
        crops, wholes, boxes = nearest_parts(points, count, self.threads)
        to_box = np.square(points[crops, 0] - points[wholes, boxes], dtype=np.int32).sum(1)
        to_ordinary = np.square(points[crops, 0] - points[self.neighbours[crops, -1], 0], dtype=np.int32).sum(1)
        nearer = to_box < to_ordinary
        return crops[nearer], wholes[nearer], boxes[nearer]

    def _far_above_ordinary(self, pairs: Rows, alike: Doubles, least: float, most_difference: float) -> Found:
        """The pairs that correlate above `least`, and differ far less than either does from ordinary pictures."""
        kept, farthest = alike > least, np.zeros(pairs.T.shape)
        for rank in range(1, _ORDINARY + 1):
            for side, from_farthest in zip(pairs.T, farthest, strict=True):
                places, back = np.unique(side[kept], return_inverse=True)
                ordinary = 1 - self._alike(places, self.neighbours[places, -rank])[back]
                if rank == 1:
                    from_farthest[kept] = ordinary
                is_copy = ordinary < _CROWDED_DIFFERENCE * from_farthest[kept]  # of a picture with ten copies or so
                kept[kept] = is_copy | (1 - alike[kept] < most_difference * ordinary)
        return dict(zip(map(tuple, pairs[kept].tolist()), alike[kept].tolist(), strict=True))

    def _pairs(self, places: Rows, ranks: Rows) -> Rows:
        return np.unique(np.sort(np.column_stack([places, self.neighbours[places, ranks]])), axis=0)

    def _alike(self, ones: Rows, others: Rows, boxes: Doubles | None = None) -> Doubles:
        return correlations(self.images, self.rows[ones], self.rows[others], boxes, self.threads)
