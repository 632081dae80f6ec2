"""Running a network that is not learning over many images."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from sabal.engine.engine import Engine
from sabal.progress import log

_IMAGES_COMPARED = 16
_MOST_DIFFERENCE = 0.1  # as a share of the answers' size


def joined(batches: Iterable[NDArray[Any]]) -> NDArray[Any]:
    """At least one batch of rows, as one array. Kept in a list, each would pin a part of a network's freed memory."""
    content = bytearray()
    for batch in batches:
        content += batch.tobytes()
    return np.frombuffer(content, batch.dtype).reshape(-1, batch.shape[1])


class Scorer:
    """Applies `function` to batches of uint8 images. Half precision is used only while it agrees with fp32."""

    def __init__(self, engine: Engine, function: Callable[[Tensor], Tensor], shape: list[int]) -> None:
        self._engine, self._function = engine, function
        self.batch_size = engine.scoring_batch_size(shape)
        self._half: bool | None = False if engine.speedups.precision == "fp32" else None  # None until compared

    def batches(self, images: NDArray[np.uint8], rows: NDArray[np.intp]) -> Iterator[NDArray[np.float32]]:
        start = 0
        while start < len(rows):
            part = rows[start : start + self.batch_size]
            try:
                found = self.apply(torch.from_numpy(images[part]).to(self._engine.device))
            except torch.OutOfMemoryError:
                if len(part) == 1:
                    raise
                self.batch_size = len(part) // 2
                continue
            start += len(part)
            yield found

    @torch.inference_mode()
    def apply(self, images: Tensor) -> NDArray[np.float32]:
        if self._half is None:
            self._half = self._agrees(images[:_IMAGES_COMPARED])
        if self._half and np.isfinite(found := self._in_half(images).cpu().numpy()).all():
            return found
        return self._function(images).cpu().numpy()

    def _in_half(self, images: Tensor) -> Tensor:
        with self._engine.autocast():
            return self._function(images).float()

    def _agrees(self, images: Tensor) -> bool:
        expected = self._function(images)
        try:
            if (self._in_half(images) - expected).norm() <= _MOST_DIFFERENCE * expected.norm():
                return True
            reason = "gave other answers"
        except (RuntimeError, TypeError) as error:
            reason = f"failed: {error}"
        log.warning(f"Scoring in fp32, since {self._engine.speedups.precision} {reason}")
        return False
