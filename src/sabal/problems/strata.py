"""Kinds of image that every split and fold should have its share of, where the labels are not one class each."""

import numpy as np
from numpy.typing import NDArray

_FEWEST_IMAGES = 20  # of a stratum
_MOST_RANGES = 10


def of_marks(marks: NDArray[np.int8]) -> NDArray[np.int64]:
    """An image's combination of labels, if that is common. Otherwise its rarest label, which needs the care most."""
    present = marks == 1
    rarest_first = np.argsort(present.sum(0), kind="stable")
    rarest = np.where(present.any(1), present[:, rarest_first].argmax(1), marks.shape[1])
    _, combination, sizes = np.unique(np.packbits(present, 1), axis=0, return_inverse=True, return_counts=True)
    kinds = np.where(sizes[combination] >= _FEWEST_IMAGES, marks.shape[1] + 1 + combination, rarest)
    return np.unique(kinds, return_inverse=True)[1]


def of_numbers(numbers: NDArray[np.float64]) -> NDArray[np.int64]:
    """Each value of a few grades, or ranges with about equally many images. Only the numbers' order matters."""
    values, kinds = np.unique(numbers, return_inverse=True)
    ranges = min(_MOST_RANGES, max(1, len(numbers) // _FEWEST_IMAGES))
    if len(values) <= ranges:
        return kinds
    edges = np.sort(kinds)[np.arange(1, ranges) * len(numbers) // ranges]
    return np.unique(np.searchsorted(edges, kinds, "right"), return_inverse=True)[1]
