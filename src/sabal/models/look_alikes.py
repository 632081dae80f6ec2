"""For each test image, the training image that a network finds most like it."""

from collections.abc import Iterable
from itertools import chain
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from sabal.engine.scoring import joined
from sabal.files import write_bytes
from sabal.models.closest import closest, evenly
from sabal.models.familiarity import Sketch

_FOLDED, _WHITENED = 512, 128
_FOR_STATISTICS, _FOR_WHITENING = 4096, 16384
_WHITENED_AT_ONCE = 1024


def sketched(batches: Iterable[NDArray[np.floating]], sketch: Sketch | None = None) -> tuple[Sketch, Tensor]:
    """In half precision. Without a sketch, one is fitted to the first images."""
    remaining, first = map(torch.tensor, batches), list[Tensor]()
    if sketch is None:
        while sum(map(len, first)) < _FOR_STATISTICS and (batch := next(remaining, None)) is not None:
            first.append(batch)
        sketch = Sketch.fit(torch.cat(first), _FOLDED, standardises=True)
    return sketch, torch.from_numpy(joined(sketch(batch).half().numpy() for batch in chain(first, remaining)))


def save_sketches(file: Path, sketch: Sketch, sketches: Tensor) -> None:
    write_bytes(file, safetensors.torch.save(sketch.state_dict() | {"sketches": sketches}))


def load_sketches(file: Path) -> tuple[Sketch, Tensor]:
    tensors = safetensors.torch.load_file(file)
    return Sketch(tensors["centre"], tensors["scale"], _FOLDED), tensors["sketches"]


def nearest(tests: Tensor, training: Tensor) -> tuple[Tensor, Tensor]:
    """Positions in `training`, and cosines after whitening.

    A few directions, which tell the classes apart, would otherwise drown those that tell one object from another.
    """
    sample = evenly(training, _FOR_WHITENING).float()
    centre = sample.mean(0)
    variances, directions = torch.linalg.eigh((sample.T @ sample / len(sample) - centre.outer(centre)).double())
    variances = variances[-_WHITENED:].clamp(min=0)
    whitening = (directions[:, -_WHITENED:] / (variances + 0.01 * variances.mean() + 1e-12).sqrt()).float()

    def whitened(sketches: Tensor) -> Tensor:
        blocks = sketches.split(_WHITENED_AT_ONCE)
        return torch.cat([nn.functional.normalize((block - centre) @ whitening) for block in blocks])

    return closest(whitened(tests), whitened(training))
