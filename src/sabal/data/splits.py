"""Units, and the splits of a built-in dataset. Both depend on the pictures alone, not on their names or order.

Images that must stay together form a unit. Within a class, units are ranked by a hash of the seed and their
content. Test images come off one end of that ranking and validation images off the other, so one more image
moves each boundary by one place at most.
"""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from sabal.data.packed import TEST, TRAIN, VAL, Pair

_FEWEST_MIXED_UNITS = 7  # for a class to be split by itself
_POOLED = -1


def fingerprint(content: bytes | NDArray[np.generic]) -> bytes:
    return hashlib.sha256(content if isinstance(content, bytes) else content.data).digest()[:16]


def fingerprints(images: NDArray[np.uint8]) -> list[bytes]:
    return list(map(fingerprint, images))


def units_of(names: Sequence[bytes], links: Iterable[Pair], seed: int) -> NDArray[np.int64]:
    """Each image's unit, by its rank. Rows that share a name or are linked, directly or not, take their least name."""
    least = _least_linked([(names[one], names[other]) for one, other, _ in links])
    salt = seed.to_bytes(8)
    hashes = np.array([fingerprint(salt + least.get(name, name)) for name in names], "S16")
    return np.unique(hashes, return_inverse=True)[1]


def _least_linked(links: list[tuple[bytes, bytes]]) -> dict[bytes, bytes]:
    if not links:
        return {}
    from scipy.cluster.hierarchy import DisjointSet  # a quarter of a second, which most datasets need not spend

    sets = DisjointSet(name for link in links for name in link)
    for one, other in links:
        sets.merge(one, other)
    return {name: least for subset in sets.subsets() for least in [min(subset)] for name in subset}


def split(units: NDArray[np.int64], labels: Sequence[int], val: float, test: float) -> NDArray[np.uint8]:
    """Each image's split. Every class keeps a training image."""
    splits = np.full(len(units), TRAIN, np.uint8)
    training = Counter(labels)
    for ranking in _rankings(units, labels):
        total = sum(map(len, ranking))
        for name, share in ((TEST, test), (VAL, val)) if test else ((VAL, val),):
            taken = 0
            for rows in ranking if name == VAL else reversed(ranking):
                if not share or (taken and taken + len(rows) / 2 > share * total):
                    break
                counts = Counter(labels[row] for row in rows)
                if splits[rows[0]] == TRAIN and all(training[label] > count for label, count in counts.items()):
                    splits[rows] = name
                    training.subtract(counts)
                    taken += len(rows)
    return splits


def _rankings(units: NDArray[np.int64], labels: Sequence[int]) -> list[list[list[int]]]:
    """For each class, the rows of its units. A few units of several classes each, such as sites, are ranked as one."""
    members: dict[int, list[int]] = defaultdict(list)
    for row, unit in enumerate(units.tolist()):
        members[unit].append(row)
    ranked = [members[unit] for unit in sorted(members)]
    classes = [sorted(labels[row] for row in rows) for rows in ranked]
    commonest = [own[0] if own[0] == own[-1] else Counter(own).most_common(1)[0][0] for own in classes]
    sizes = Counter(commonest)
    rankings = defaultdict(list)
    for rows, own, label in zip(ranked, classes, commonest, strict=True):
        rankings[_POOLED if own[0] != own[-1] and sizes[label] < _FEWEST_MIXED_UNITS else label].append(rows)
    return [rankings[label] for label in sorted(rankings)]
