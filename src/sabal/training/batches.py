"""Batches cut from a store of images, with no loader and no worker processes."""

import math
from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor

from sabal.training.augmentation import Augmentation
from sabal.training.store import Store

# Batches are prepared many at a time, so that small ones do not each pay for a dozen calls.
_VALUES_AT_ONCE = {"cpu": 1 << 19, "cuda": 1 << 25}


class Batches:
    def __init__(
        self, store: Store, labels: Tensor, size: int, scaling: Callable[[Tensor], Tensor], drop_last: bool = False
    ) -> None:
        """The store may hold several views of each labelled image, one set after another."""
        self.count, self._views = len(labels), len(store) // len(labels)
        self._store, self._labels, self._scaling = store, labels, scaling
        self._size = size = min(size, self.count)
        self._chunk = size * max(1, _VALUES_AT_ONCE[labels.device.type] // (size * store.values_each))
        # Batch norm cannot learn from a single image, so one left over waits for a later epoch.
        short = self.count % size
        self.per_epoch = self.count // size + (short > 1 and not drop_last)

    def __len__(self) -> int:
        return math.ceil(self.count / self._size)

    def in_order(self) -> Iterator[tuple[Tensor, Tensor]]:
        return self._cut(torch.arange(self.count), Augmentation(), torch.empty(self.count, 0), (0, 0), 0)

    def shuffled(self, seed: tuple[int, int], augmentation: Augmentation, skip: int) -> Iterator[tuple[Tensor, Tensor]]:
        """One epoch, less its first `skip` batches. It depends on `seed` alone, so it can be entered anywhere."""
        order = torch.from_numpy(np.random.default_rng(seed).permutation(self.count)[: self.per_epoch * self._size])
        return self._cut(order, augmentation, augmentation.draw(*seed, self.count)[order], seed, skip)

    def _cut(
        self, order: Tensor, augmentation: Augmentation, draws: Tensor, seed: tuple[int, int], skip: int
    ) -> Iterator[tuple[Tensor, Tensor]]:
        labels, draws = self._labels[order], draws.to(self._labels.device)
        if self._views > 1:  # each image takes its views in turn
            order = order + self.count * ((order + seed[1]) % self._views)
        size, chunk = self._size, self._size if augmentation.own else self._chunk
        chunks_done, skip = divmod(skip, chunk // size)
        parts = [slice(start, start + chunk) for start in range(chunks_done * chunk, len(order), chunk)]
        for part, images in zip(parts, self._store.take(order, parts), strict=True):
            inputs = augmentation.apply(images, draws[part], self._scaling, (*seed, part.start)).split(size)
            if augmentation.mixup:
                inputs = tuple(map(augmentation.mix, inputs, draws[part].split(size)))
            yield from list(zip(inputs, labels[part].split(size), strict=True))[skip:]
            skip = 0
