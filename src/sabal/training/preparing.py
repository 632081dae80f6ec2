"""The model that a run starts from."""

import math
from itertools import combinations
from pathlib import Path

import torch

from sabal.data.packed import TRAIN, Dataset
from sabal.engine.randomness import seed_all
from sabal.models.networks import library
from sabal.models.classifier import Classifier, ModelSpec
from sabal.models.networks.pretrained import load_starting_weights
from sabal.models.networks.strong import StrongNet
from sabal.config.architectures import is_from_library
from sabal.config.settings import Settings

_VALUES_FOR_WHITENING = 1 << 21
_SURE_LEAD = 0.5  # on the validation images of CIFAR-10 and Fashion-MNIST, more views changed almost no answer past it


def initial_classifier(
    settings: Settings, data: Dataset, seed: int, code: dict[str, str], weights: Path | None
) -> Classifier:
    """Made on the CPU, so that it starts alike on every device."""
    mean, std = _normalisation(settings, data)
    outputs = 1 if settings.loss == "binary" else len(data.classes)
    shape, ranges = data.about["shape"], data.about["ranges"]
    seed_all(seed)
    spec = ModelSpec(
        settings.model,
        settings.model_args,
        data.classes,
        outputs,
        shape,
        mean,
        std,
        ranges,
        code,
        views=_views(settings),
        view_shift=math.ceil((settings.shift or 0) / 2) if settings.average_shifts else 0,
        sure_lead=_SURE_LEAD if settings.average_shifts else None,
        gpu_speedups=settings.gpu_speedups,
    )
    classifier = Classifier(spec)
    if weights:
        load_starting_weights(classifier.network, settings.model, weights)
    elif isinstance(classifier.network, StrongNet):
        rows = data.rows(TRAIN)
        sample = data.images[rows[:: math.ceil(len(rows) * data.images[0].size / _VALUES_FOR_WHITENING)]]
        classifier.network.fit_stem(classifier.scaling(classifier.shrink(torch.from_numpy(sample))))
    return classifier


def _views(settings: Settings) -> list[list[int]]:
    """The mirror images that training has shown the network."""
    dimensions = [dimension for dimension, used in ((2, settings.flip_vertical), (3, settings.flip)) if used]
    views = [list(view) for count in (1, 2) for view in combinations(dimensions, count)]
    return views if settings.average_flips else []


def _normalisation(settings: Settings, data: Dataset) -> tuple[list[float], list[float]]:
    if settings.scaling == "model":
        about = library.describe(settings.model)
        return list(about["mean"]), list(about["std"])
    channels = 3 if is_from_library(settings.model) else data.about["shape"][2]
    if settings.scaling == "standard":
        copies = channels // data.about["shape"][2]
        return data.about["mean"] * copies, data.about["std"] * copies
    return ([0.0] * channels, [1.0] * channels) if settings.scaling == "unit" else ([0.5] * channels, [0.5] * channels)
