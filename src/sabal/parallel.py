"""Work done ahead of its use, within bounded memory."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from typing import TypeVar

A = TypeVar("A")
B = TypeVar("B")


def ordered_map(pool: Executor, function: Callable[[A], B], inputs: Iterable[A], ahead: int) -> Iterator[B]:
    """Like `pool.map`, but with only `ahead` results waiting, however slowly they are taken."""
    waiting: deque[Future[B]] = deque()
    for each in inputs:
        waiting.append(pool.submit(function, each))
        if len(waiting) > ahead:
            yield waiting.popleft().result()
    while waiting:
        yield waiting.popleft().result()
