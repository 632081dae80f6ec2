"""Batches cut from images that stay on the device, with no loader and no worker processes."""

import math
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from sabal.data.packed import Packed, Rows
from sabal.models.classifier import Scaling
from sabal.training.augmentation import Augmentation

# Batches are prepared many at a time, so that small ones do not each pay for a dozen calls.
_VALUES_AT_ONCE = {"cpu": 1 << 19, "cuda": 1 << 25}


class Batches:
    def __init__(self, data: Packed, rows: Rows, size: int, scaling: Scaling, drop_last: bool = False) -> None:
        self.count = len(rows)
        self._size = size = min(size, self.count)
        self._scaling = scaling
        self._device = scaling.mean.device
        self._images = torch.from_numpy(data.images[rows]).to(self._device)
        self._labels = torch.from_numpy(data.labels[rows]).to(self._device)
        self._chunk = size * max(1, _VALUES_AT_ONCE[self._device.type] // (size * data.images[0].size))
        # Batch norm cannot learn from a single image, so one left over waits for a later epoch.
        short = self.count % size
        self.per_epoch = self.count // size + (short > 1 and not drop_last)

    def __len__(self) -> int:
        return math.ceil(self.count / self._size)

    def in_order(self) -> Iterator[tuple[Tensor, Tensor]]:
        return self._cut(torch.arange(self.count), Augmentation(), torch.empty(self.count, 0), 0)

    def shuffled(self, seed: tuple[int, int], augmentation: Augmentation, skip: int) -> Iterator[tuple[Tensor, Tensor]]:
        """One epoch, less its first `skip` batches. It depends on `seed` alone, so it can be entered anywhere."""
        random = np.random.default_rng(seed)
        order = torch.from_numpy(random.permutation(self.count)[: self.per_epoch * self._size])
        return self._cut(order, augmentation, augmentation.draw(random, len(order)), skip)

    def _cut(
        self, order: Tensor, augmentation: Augmentation, draws: Tensor, skip: int
    ) -> Iterator[tuple[Tensor, Tensor]]:
        order, draws = order.to(self._device), draws.to(self._device)
        chunks_done, skip = divmod(skip, self._chunk // self._size)
        for start in range(chunks_done * self._chunk, len(order), self._chunk):
            part = slice(start, start + self._chunk)
            images = self._scaling(augmentation.apply(self._images.index_select(0, order[part]), draws[part]))
            labels = self._labels[order[part]]
            yield from list(zip(images.split(self._size), labels.split(self._size), strict=True))[skip:]
            skip = 0
