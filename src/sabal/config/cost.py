"""Rough counts of a run's arithmetic, made without building its network."""

import math
from collections.abc import Sequence

from sabal.config.architectures import ARCHITECTURES, TutorialArgs, shrink_factors
from sabal.config.settings import Settings

_PER_PIXEL = {"fast": 4, "strong": 28}  # times the square of the width
_PER_PIXEL_OF_OTHERS = 50_000  # between ResNet-18 and ResNet-50
_LEAST_FOR_TWO_THREADS = 5e7


def operations_per_image(settings: Settings, shape: Sequence[int]) -> float:
    """Floating-point operations of a forward pass. Training takes about three times as many."""
    rows, columns, channels = shape
    if not isinstance(ARCHITECTURES.get(settings.model), TutorialArgs):
        pixels = rows * columns / math.prod(shrink_factors(settings.model, rows, columns))
        factor = _PER_PIXEL.get(settings.model)
        return float(2 * pixels * (factor * settings.model_args["width"] ** 2 if factor else _PER_PIXEL_OF_OTHERS))
    layers, products = TutorialArgs(**settings.model_args), 0
    for filters in layers.filters:
        rows, columns = max(1, rows - layers.kernel + 1), max(1, columns - layers.kernel + 1)
        products += rows * columns * channels * filters * layers.kernel**2
        rows, columns, channels = rows // (1 + layers.pool), columns // (1 + layers.pool), filters
    features = rows * columns * channels
    for count in [*layers.hidden, 10]:
        products, features = products + features * count, count
    return 2.0 * products


def operations_per_step(settings: Settings, shape: Sequence[int]) -> float:
    return 3 * operations_per_image(settings, shape) * (settings.batch_size or 1)


def is_for_one_thread(settings: Settings, shape: Sequence[int]) -> bool:
    """Whether a step is so small that more threads would only wait for each other."""
    return operations_per_step(settings, shape) < _LEAST_FOR_TWO_THREADS
