"""Each point's nearest others, approximately, in time that grows like n log n."""

import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from sabal.data.duplicates.batches import Number

_LEAF = 512
_TREES = 8
_MIXED = 64
_NONE = np.iinfo(np.int64).max
_EXACT_UP_TO = 1 << 12  # for so few, comparing all is no dearer than the trees


def nearest(points: NDArray[np.float32], count: int, threads: int = 1) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
    """For each point the rows of `count` others, nearest first, and their distances.

    Each of several trees halves the points again and again along random directions, and compares those that
    end in one leaf. For points of small whole numbers nothing is rounded, so every processor finds the same.
    """
    random, total = np.random.default_rng(0), len(points)
    squares = np.square(points).sum(1, keepdims=True)
    # The product of a row of each is a squared distance.
    left, right = (
        np.hstack(parts, dtype=np.float32)
        for parts in ((points, squares, squares**0), (-2 * points, squares**0, squares))
    )
    depth = 0 if total <= _EXACT_UP_TO else math.ceil(math.log2(total / _LEAF))
    # A neighbour is one number, its distance's bits above its row, so that sorting orders both and breaks ties.
    found = np.full((total, count), _NONE)

    def search(leaves: list[NDArray[np.int64]]) -> None:
        for leaf in leaves:
            between = left[leaf] @ right[leaf].T
            np.fill_diagonal(between, np.inf)
            columns, bits = _least(between, count)
            both = np.sort(np.hstack([found[leaf], bits.astype(np.int64) << 32 | leaf[columns]]))
            both[:, 1:][both[:, 1:] == both[:, :-1]] = _NONE  # known already
            found[leaf] = np.sort(both)[:, :count]

    with threadpool_limits(1), ThreadPoolExecutor(threads) as pool:
        for _ in range(_TREES if depth else 1):
            leaves = _leaves(points, depth, random)
            list(pool.map(search, (leaves[start::threads] for start in range(threads))))
    squared = (found >> 32).astype(np.int32).view(np.float32)
    return found & 0xFFFFFFFF, np.sqrt(squared.clip(0))


def _least(table: NDArray[np.float32], count: int) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """The columns and the leading bits of each row's least values. With its column in each value's last bits, this
    needs only `partition`, which is several times as fast as `argpartition`."""
    bits, mask = table.view(np.int32), _EXACT_UP_TO - 1
    bits &= ~mask
    bits |= np.arange(len(table), dtype=np.int32)
    bits.partition(count - 1)
    return bits[:, :count] & mask, bits[:, :count] & ~mask


def random_directions(points: NDArray[Number], count: int, random: np.random.Generator) -> NDArray[np.float32]:
    """At right angles, and in whole numbers. As random mixtures of points, they are those in which points differ."""
    sample = points[random.integers(len(points), size=_MIXED)].astype(np.float64)
    mixtures = random.standard_normal((_MIXED, count)).T @ (sample - sample.mean(0))
    return np.asarray((1024 * np.linalg.qr(mixtures.T).Q.T).round(), np.float32)


def _leaves(points: NDArray[np.float32], depth: int, random: np.random.Generator) -> list[NDArray[np.int64]]:
    leaves = [np.arange(len(points))]
    for along in (random_directions(points, depth, random) @ points.T).astype(np.int64):
        ordered = (np.partition(along[leaf] << 32 | leaf, len(leaf) // 2) & 0xFFFFFFFF for leaf in leaves)
        leaves = [half for leaf in ordered for half in (leaf[: len(leaf) // 2], leaf[len(leaf) // 2 :])]
    return list(map(np.sort, leaves))
