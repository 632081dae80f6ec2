"""Working through long arrays a little at a time, which bounds the memory and keeps it in the processor's cache."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

Number = TypeVar("Number", bound=np.generic)


def in_batches(work: Callable[[slice], NDArray[Number]], count: int, size: int, threads: int) -> NDArray[Number]:
    """What `work` gives for each `size` of `count` rows, as one array."""
    first = work(slice(0, size))
    results = np.empty((count, *first.shape[1:]), first.dtype)
    results[:size] = first

    def share(thread: int) -> None:
        for start in range((1 + thread) * size, count, threads * size):
            results[start : start + size] = work(slice(start, start + size))

    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(share, range(threads)))
    return results
