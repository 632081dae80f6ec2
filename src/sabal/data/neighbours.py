"""Each point's nearest others, approximately, in time that grows like n log n."""

import math

import numpy as np
from numpy.typing import NDArray

_LEAF = 512
_TREES = 8
_MIXED = 64
_EXACT_UP_TO = 1 << 12  # for so few, comparing all is no dearer than the trees


def nearest(points: NDArray[np.float32], count: int) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
    """For each point the rows of `count` others, nearest first, and their distances.

    Each of several trees halves the points again and again along random directions, and compares those that
    end in one leaf.
    """
    random, total = np.random.default_rng(0), len(points)
    squares = np.square(points).sum(1, keepdims=True)
    # The product of a row of each is a squared distance.
    left, right = (
        np.hstack(parts, dtype=np.float32)
        for parts in ((points, squares, squares**0), (-2 * points, squares**0, squares))
    )
    depth = 0 if total <= _EXACT_UP_TO else math.ceil(math.log2(total / _LEAF))
    rows = np.full((total, 2 * count), -1)
    distances = np.full(rows.shape, np.inf, np.float32)
    for _ in range(_TREES if depth else 1):
        for leaf in _leaves(points, depth, random):
            between = left[leaf] @ right[leaf].T
            np.fill_diagonal(between, np.inf)
            best, distances[leaf, count:] = _least(between, count)
            rows[leaf, count:] = leaf[best]
        distances[:, count:][(rows[:, count:, None] == rows[:, None, :count]).any(2)] = np.inf  # known already
        order = np.argsort(distances)
        rows, distances = np.take_along_axis(rows, order, 1), np.take_along_axis(distances, order, 1)
    return rows[:, :count], np.sqrt(distances[:, :count].clip(0))


def _least(table: NDArray[np.float32], count: int) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
    """The columns and values of each row's least. With its column in each value's last bits, this needs only
    `partition`, which is several times as fast as `argpartition`."""
    bits, mask = table.view(np.int32), _EXACT_UP_TO - 1
    bits &= ~mask
    bits |= np.arange(len(table), dtype=np.int32)
    bits.partition(count - 1)
    return bits[:, :count] & mask, (bits[:, :count] & ~mask).view(np.float32)


def _leaves(points: NDArray[np.float32], depth: int, random: np.random.Generator) -> list[NDArray[np.int64]]:
    # Random mixtures of points, so that the directions are those in which the points are spread.
    mixtures = random.standard_normal((_MIXED, depth)).T @ points[random.integers(len(points), size=_MIXED)]
    directions = np.linalg.qr(mixtures.T).Q.T.astype(np.float32)
    leaves = [np.arange(len(points))]
    for along in directions @ points.T:
        ordered = (leaf[np.argpartition(along[leaf], len(leaf) // 2)] for leaf in leaves)
        leaves = [half for leaf in ordered for half in np.split(leaf, [len(leaf) // 2])]
    return leaves
