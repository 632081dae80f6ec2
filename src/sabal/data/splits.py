"""Stratified, seeded splits that depend on the pictures alone, not on their names or order.

Within a class, pictures are ranked by a hash of the seed and their pixels. Test images come off one end of
that ranking and validation images off the other, so one more image moves each boundary by one at most.
"""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from sabal.data.packed import TEST, TRAIN, VAL


def fingerprints(images: NDArray[np.uint8]) -> list[bytes]:
    return [hashlib.sha256(image.data).digest()[:16] for image in images]


def split(units: Sequence[bytes], labels: Sequence[int], val: float, test: float, seed: int) -> NDArray[np.uint8]:
    """Each image's split. Images of the same unit, such as two copies of a picture, stay together."""
    members: dict[bytes, list[int]] = defaultdict(list)
    for row, unit in enumerate(units):
        members[unit].append(row)
    salt = seed.to_bytes(8)
    ranked: dict[int, list[list[int]]] = defaultdict(list)
    for unit in sorted(members, key=lambda unit: hashlib.sha256(salt + unit).digest()):
        rows = members[unit]
        label = labels[rows[0]] if len(rows) == 1 else _commonest([labels[row] for row in rows])
        ranked[label].append(rows)

    splits = np.full(len(units), TRAIN, np.uint8)
    for ranking in ranked.values():
        total = sum(map(len, ranking))
        for name, share in ((TEST, test), (VAL, val)):
            taken = 0
            # Each split gets a unit if there is one to spare, and training always keeps one.
            while share and len(ranking) > 1 and (not taken or taken + len(ranking[-1]) / 2 <= share * total):
                rows = ranking.pop()
                splits[rows] = name
                taken += len(rows)
            ranking.reverse()
    return splits


def _commonest(labels: list[int]) -> int:
    return Counter(sorted(labels)).most_common(1)[0][0]
