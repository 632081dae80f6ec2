"""For each picture, the parts of other pictures that are nearest to it, approximately, in time like n log n.

The parts far outnumber the pictures, so they go into one tree only. It is a spill tree: a picture that is close to
where the parts are halved goes on into both halves.
"""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sabal.data.duplicates.batches import in_batches
from sabal.data.duplicates.neighbours import random_directions
from sabal.data.packed import Rows

_LEAF = 2048
_COMPARISONS = 1 << 26  # leaves are larger as long as that makes no more than about this many
_VISITS = 3  # leaves that a picture reaches, on average
_VALUES_AT_ONCE = 1 << 17


@dataclass(frozen=True)
class _Node:
    pictures: Rows
    parts: Rows  # each as picture × boxes + box


def nearest_parts(points: NDArray[np.int16], count: int, threads: int = 1) -> tuple[Rows, Rows, Rows]:
    """`points` is pictures × boxes × numbers, and a picture's first box is all of it. Gives up to `count` matches for
    each picture, nearest first, as three columns: the picture, the other picture, and the other's box."""
    with ThreadPoolExecutor(threads) as pool:
        found = np.hstack(list(pool.map(lambda leaf: _matches(points, leaf, count), _leaves(points))))
    pictures, _, parts = found[:, np.lexsort(found[::-1])]
    ranks = np.arange(len(pictures)) - np.searchsorted(pictures, pictures)
    others, boxes = np.divmod(parts[ranks < count], points.shape[1])
    return pictures[ranks < count], others, boxes


def _leaves(points: NDArray[np.int16]) -> list[_Node]:
    total, boxes = points.shape[:2]
    flat = points.reshape(total * boxes, -1)
    nodes = [_Node(np.arange(total), np.flatnonzero(np.arange(len(flat)) % boxes))]
    depth = math.ceil(math.log2(len(flat) / max(_LEAF, _COMPARISONS / total)))
    if depth <= 0:
        return nodes
    directions = random_directions(flat, depth, np.random.default_rng(0))
    directions /= 64  # so that places along them fit in 16 bits
    places = in_batches(lambda batch: (flat[batch] @ directions.T).astype(np.int16), len(flat), 1024, 1)
    spill = min(_VISITS ** (1 / depth) - 1, 0.5)
    for along in places.T:
        keys = along.astype(np.int64) << 32 | np.arange(len(flat))  # the place above the row, which breaks ties
        nodes = [half for node in nodes for half in _halves(node, keys, boxes, spill)]
    return nodes


def _halves(node: _Node, keys: NDArray[np.int64], boxes: int, spill: float) -> tuple[_Node, _Node]:
    middle = len(node.parts) // 2
    parts, pictures = np.partition(keys.take(node.parts), middle), np.sort(keys.take(node.pictures * boxes))
    below, overlap = int(np.searchsorted(pictures, parts[middle])), round(spill * len(pictures) / 2)
    parts, pictures = parts & 0xFFFFFFFF, (pictures & 0xFFFFFFFF) // boxes
    return _Node(pictures[: below + overlap], parts[:middle]), _Node(
        pictures[max(0, below - overlap) :], parts[middle:]
    )


def _matches(points: NDArray[np.int16], leaf: _Node, count: int) -> NDArray[np.int64]:
    """Three rows: a picture, a number that orders its distances, and one of its `count` nearest parts in this leaf."""
    boxes, numbers = points.shape[1:]
    parts = np.sort(leaf.parts)
    # The product of a row of each is a squared distance, less the squared length of the picture's point.
    right = np.empty((len(parts), numbers + 1), np.float32)
    right[:, :-1] = points.reshape(-1, numbers).take(parts, 0)
    right[:, -1] = np.einsum("pn,pn->p", right[:, :-1], right[:, :-1])
    left = np.ones((len(leaf.pictures), numbers + 1), np.float32)
    left[:, :-1] = -2 * points[leaf.pictures, 0]

    found, step = [np.empty((3, 0), np.int64)], max(16, _VALUES_AT_ONCE // len(parts))
    for start in range(0, len(left), step):
        pictures, between = leaf.pictures[start : start + step], left[start : start + step] @ right.T
        maybe_own = (np.searchsorted(parts, pictures * boxes)[:, None] + np.arange(boxes)) % len(parts)
        rows, columns = np.nonzero(parts[maybe_own] // boxes == pictures[:, None])
        between[rows, maybe_own[rows, columns]] = np.inf
        rows = np.arange(len(pictures))
        for _ in range(count):
            best = between.argmin(1)
            found.append(np.stack([pictures, between[rows, best].astype(np.int64), parts[best]]))
            between[rows, best] = np.inf
    return np.hstack(found)
