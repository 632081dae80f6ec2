"""Work on several cores, within bounded memory."""

import gc
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from typing import TypeVar

A = TypeVar("A")
B = TypeVar("B")


def available_cores() -> int:
    """The cores that this process may use, which on a cluster are fewer than the node's."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def end_with_parent() -> None:
    """For a pool's worker, which would otherwise wait for ever for a parent that was killed."""
    from multiprocessing import parent_process

    gc.freeze()  # what it has inherited, whose pages a collection would copy
    gc.enable()

    def watch() -> None:
        if parent := parent_process():
            parent.join()
            os._exit(1)

    for number in (signal.SIGINT, signal.SIGTERM):  # the parent tidies up
        signal.signal(number, signal.SIG_DFL)
    threading.Thread(target=watch, daemon=True).start()


def ordered_map(pool: Executor, function: Callable[[A], B], inputs: Iterable[A], ahead: int) -> Iterator[B]:
    """Like `pool.map`, but with only `ahead` results waiting, however slowly they are taken."""
    waiting: deque[Future[B]] = deque()
    for each in inputs:
        waiting.append(pool.submit(function, each))
        if len(waiting) > ahead:
            yield waiting.popleft().result()
    while waiting:
        yield waiting.popleft().result()
