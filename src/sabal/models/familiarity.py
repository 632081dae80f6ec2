"""How far an image is from the training images, by a network's features of it."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from sabal.data.splits import fingerprint
from sabal.models.networks.layers import Flatten

MOST_EXAMPLES, WIDTH = 2000, 128
_LARGE = 0.98
MOST_FINGERPRINTS = 250_000


@contextmanager
def watching_features(network: nn.Module) -> Iterator[list[Tensor]]:
    """Fills the list with N × features at each call of the network: what its head is given.

    In sabal's small networks it is the last convolutions' output, since a dense layer keeps little but the class.
    """
    layers = [layer for layer in network.modules() if isinstance(layer, nn.Linear | nn.Conv2d | Flatten)]
    has_convolutions = any(isinstance(layer, nn.Conv2d) for layer in layers)
    flatten = next((layer for layer in layers if isinstance(layer, Flatten) and has_convolutions), None)
    seen: list[Tensor] = []
    latest: list[Tensor] = []

    def note(_layer: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        latest[:] = inputs[:1]

    def end(_network: nn.Module, inputs: tuple[Tensor, ...], outputs: Tensor) -> None:
        given = (latest[0] if latest and len(latest[0]) == len(outputs) else outputs).float()
        seen.append(given.amax((2, 3)) if given.ndim == 4 and not flatten else given.flatten(1))

    with ExitStack() as hooks:
        for layer in [flatten] if flatten else layers:  # of a user's layers, the last to be listed may not run last
            hooks.enter_context(layer.register_forward_pre_hook(note))
        hooks.enter_context(network.register_forward_hook(end))
        yield seen


class Sketch(nn.Module):
    """Folds any number of features into a few, each with a random sign. Distances and angles survive that."""

    centre: Tensor
    scale: Tensor

    def __init__(self, centre: Tensor, scale: Tensor, width: int) -> None:
        super().__init__()
        self.register_buffer("centre", centre)
        self.register_buffer("scale", scale)
        self._width = min(width, len(centre))

    @classmethod
    def fit(cls, features: Tensor, width: int, standardises: bool) -> "Sketch":
        signs = torch.from_numpy(np.random.default_rng(0).choice([-1, 1], features.shape[1])).float()
        if not standardises:
            return cls(torch.zeros_like(signs), signs, width)
        std = features.std(0, correction=0)
        return cls(features.mean(0), signs / (std + 0.1 * std.mean() + 1e-6), width)

    def forward(self, features: Tensor) -> Tensor:
        padded = nn.functional.pad((features - self.centre) * self.scale, (0, -len(self.centre) % self._width))
        return torch.unflatten(padded, 1, (-1, self._width)).sum(1)


class Familiarity(nn.Module):
    """An image is strange if its features are far from every example's, or point elsewhere.

    Distance notices stronger features than usual, and angle weaker ones. Each is measured against what is large
    among the examples themselves.
    """

    examples: Tensor
    usual: Tensor

    def __init__(self, sketch: Sketch, examples: Tensor, usual: Tensor) -> None:
        super().__init__()
        self.sketch = sketch
        self.register_buffer("examples", examples)
        self.register_buffer("usual", usual)

    @classmethod
    def fit(cls, features: Tensor) -> "Familiarity":
        """Of some training images."""
        sketch = Sketch.fit(features, WIDTH, standardises=False)
        examples = sketch(features)
        among = _apart(examples[::2], examples[1::2] if len(examples) > 1 else examples)
        return cls(sketch, examples, among.quantile(_LARGE, dim=0).clamp(min=1e-6))

    @classmethod
    def stored(cls, tensors: dict[str, Tensor]) -> "Familiarity":
        sketch = Sketch(tensors["sketch.centre"], tensors["sketch.scale"], WIDTH)
        return cls(sketch, tensors["examples"], tensors["usual"])

    def forward(self, features: Tensor) -> Tensor:
        with torch.autocast(features.device.type, enabled=False):
            return (_apart(self.sketch(features), self.examples) / self.usual).amax(1)


def _apart(points: Tensor, examples: Tensor) -> Tensor:
    """N × 2: the squared distance to the nearest example, and the least cosine distance to any."""
    lengths, own = examples.norm(dim=1).clamp(min=1e-12), points.norm(dim=1)
    along = points @ (examples / lengths[:, None]).T
    angles = 1 - along.amax(1) / own.clamp(min=1e-12)
    nearest = torch.addcmul(-lengths.square() / 2, along, lengths, out=along).amax(1)
    return torch.stack([own.square() - 2 * nearest, angles], 1)


def short_fingerprints(images: Iterator[NDArray[np.uint8]]) -> NDArray[np.int64]:
    """Of prepared pixels. They tell whether an image was seen, and nothing of what it shows."""
    return np.frombuffer(b"".join(fingerprint(image.tobytes())[:8] for image in images), "<i8")
