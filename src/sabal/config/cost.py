"""Rough counts of a run's arithmetic, made without building its network."""

from collections.abc import Sequence

from sabal.config.architectures import ARCHITECTURES, TutorialArgs, seen_size
from sabal.config.settings import Settings

_PER_PIXEL = {"fast": 4, "strong": 28}  # times the square of the width
_PER_PIXEL_OF_OTHERS = 50_000  # between ResNet-18 and ResNet-50
_PER_PIXEL_BY_NAME = {
    "resnet18": 36_000,
    "convnext_tiny": 89_000,
    "vit_small_patch14": 118_000,
    "vit_base_patch14": 460_000,
}
_BLOCKS = 12  # of a usual transformer
_LEAST_FOR_TWO_THREADS = 5e7


def operations_per_image(settings: Settings, shape: Sequence[int]) -> float:
    """Floating-point operations of a forward pass. Training takes about three times as many."""
    (rows, columns), channels = seen_size(settings.model, settings.size, shape), shape[2]
    if factor := _PER_PIXEL.get(settings.model):
        return float(2 * rows * columns * factor * settings.model_args["width"] ** 2)
    if settings.model not in ARCHITECTURES:
        known = (count for name, count in _PER_PIXEL_BY_NAME.items() if settings.model.startswith(name))
        passes = -(-channels // 3) if settings.head == "depths" else 1
        return 2.0 * rows * columns * next(known, _PER_PIXEL_OF_OTHERS) * passes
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


def operations_of_training(settings: Settings, shape: Sequence[int], train_images: int, val_images: int) -> float:
    each, epochs = operations_per_image(settings, shape), settings.epochs or 1
    if settings.freeze:
        return each * (train_images + val_images)
    learning = min(1, (settings.top_blocks or _BLOCKS) / _BLOCKS)
    frozen = (1 - learning) * (settings.views * train_images + val_images)
    growth = 1 - (1 - settings.start_size**2) * 3 / 8
    return each * (frozen + learning * epochs * (3 * growth * train_images + val_images))


def is_for_one_thread(settings: Settings, shape: Sequence[int]) -> bool:
    """Whether a step is so small that more threads would only wait for each other."""
    return operations_per_step(settings, shape) < _LEAST_FOR_TWO_THREADS
