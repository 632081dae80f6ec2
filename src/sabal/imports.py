"""Sparing the garbage collector's time, in a process of sabal's own."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def for_good() -> Iterator[None]:
    """Keeps the garbage collector off what the block imports, then and at exit. For torch that saves a second."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


@contextmanager
def without_collecting() -> Iterator[None]:
    """For a block that makes a few objects for each of many images, and no cycles."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
