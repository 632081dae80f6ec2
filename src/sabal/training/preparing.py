"""The model that a run starts from."""

import math
from itertools import combinations

import torch

from sabal.config.settings import Settings
from sabal.data.packed import TRAIN, Dataset
from sabal.engine.randomness import seed_all
from sabal.errors import Purged
from sabal.models.classifier import Classifier, ModelSpec
from sabal.models.networks import blueprint_for, library, network_of
from sabal.models.networks.readout import Readout
from sabal.models.networks.strong import StrongNet
from sabal.problems.objectives import objective_for
from sabal.records.datasets import DatasetRecord
from sabal.records.networks import LibraryNetwork
from sabal.records.seals import seal_of, sound
from sabal.records.work import Train

_VALUES_FOR_WHITENING = 1 << 21
_SURE_LEAD = 0.5  # on the validation images of CIFAR-10 and Fashion-MNIST, more views changed almost no answer past it


def initial_classifier(work: Train, data: Dataset, code: dict[str, dict[str, str]]) -> Classifier:
    """Made on the CPU, so that it starts alike on every device. `code` is the user's, by its role."""
    settings, found, record = work.identity.settings, work.identity.network, data.record
    mean, std = _normalisation(settings, found, record)
    outputs = objective_for(record.task).width(settings, len(data.classes))
    _require_planned_weights(work)
    seed_all(work.identity.seed)
    plan = blueprint_for(settings, found, record.shape, outputs, code.get("model", {}))
    network = network_of(plan, work.weights)
    spec = ModelSpec(
        plan.model,
        plan.arguments,
        data.classes,
        outputs,
        record.shape,
        mean,
        std,
        record.format,
        plan.code,
        task=record.task,
        units=record.units,
        views=_views(settings),
        view_shift=math.ceil((settings.shift or 0) / 2) if settings.average_shifts else 0,
        sure_lead=_SURE_LEAD if settings.average_shifts else None,
        gpu_speedups=settings.gpu_speedups,
        size=settings.size,
        head=settings.head if isinstance(network, Readout) else "own",
        prepare=settings.prepare,
        prepare_code=code.get("prepare", {}),
    )
    classifier = Classifier(spec, network)
    if not work.weights and isinstance(classifier.network, StrongNet):
        rows = data.rows(TRAIN)
        sample = data.images[
            rows[:: math.ceil(len(rows) * math.prod(spec.largest_size) * record.shape[2] / _VALUES_FOR_WHITENING)]
        ]
        classifier.network.fit_stem(classifier.scaling(classifier.intake(torch.from_numpy(sample))))
    return classifier


def _require_planned_weights(work: Train) -> None:
    if work.weights and not ((kept := sound(seal_of(work.weights))) and kept.sha256 == work.identity.weights_sha256):
        raise Purged(f"{work.weights} is missing or has changed, perhaps after a purge")


def _views(settings: Settings) -> list[list[int]]:
    """The mirror images that training has shown the network."""
    dimensions = [dimension for dimension, used in ((2, settings.flip_vertical), (3, settings.flip)) if used]
    views = [list(view) for count in (1, 2) for view in combinations(dimensions, count)]
    return views if settings.average_flips else []


def _normalisation(
    settings: Settings, found: LibraryNetwork | None, data: DatasetRecord
) -> tuple[list[float], list[float]]:
    channels = library.input_channels(data.shape[2]) if found else data.shape[2]
    if found and settings.scaling == "model" and channels == library.CHANNELS:
        return found.mean, found.std
    if settings.scaling in ("standard", "model"):  # a library knows the usual values of red, green and blue alone
        copies = channels // data.shape[2]
        return data.mean * copies, data.std * copies
    return ([0.0] * channels, [1.0] * channels) if settings.scaling == "unit" else ([0.5] * channels, [0.5] * channels)
