"""The global generators, which dropout and a user's own code draw from. The batches need none of them."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch


def seed_all(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)
    torch.manual_seed(seed)


@contextmanager
def seeded(seed: tuple[int, ...], device: str) -> Iterator[None]:
    """What the block draws depends on `seed` alone, and changes no later draw."""
    before = random_state(device)
    seed_all(int(np.random.SeedSequence(seed).generate_state(1)[0]))
    try:
        yield
    finally:
        restore_random_state(before, device)


def random_state(device: str) -> dict[str, Any]:
    numpy = [part.tolist() if isinstance(part, np.ndarray) else part for part in np.random.get_state()]
    state = {"python": random.getstate(), "numpy": numpy, "cpu": torch.get_rng_state()}
    return state | {"cuda": torch.cuda.get_rng_state()} if device == "cuda" else state


def restore_random_state(state: dict[str, Any], device: str) -> None:
    random.setstate(state["python"])
    np.random.set_state(tuple(state["numpy"]))
    torch.set_rng_state(state["cpu"])
    if device == "cuda" and "cuda" in state:
        torch.cuda.set_rng_state(state["cuda"])
