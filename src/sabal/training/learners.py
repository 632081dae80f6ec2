"""What the loop trains, and on what: a network on images, its top blocks on tokens, or its last layer on features."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor, nn

from sabal.config.settings import Settings
from sabal.data.packed import TEST, Rows
from sabal.models.networks.readout import TopBlocks, tokens_below
from sabal.training.augmentation import Augmentation
from sabal.training.frozen import FrozenPass, View
from sabal.training.probe import Probe, features_of


@dataclass(frozen=True)
class Learner:
    network: nn.Module
    inputs: NDArray[Any]
    train: Rows  # in `inputs`; of each view in turn, if there are several
    val: Rows
    intake: Callable[[Tensor], Tensor] = field(default_factory=nn.Identity)
    scaling: Callable[[Tensor], Tensor] = field(default_factory=nn.Identity)
    augmentation: Augmentation = field(default_factory=Augmentation)
    finish: Callable[[], None] = lambda: None  # puts what was learnt into the whole network


def learner_for(settings: Settings, frozen: FrozenPass, train: Rows, val: Rows, weights: Tensor | None) -> Learner:
    """`weights` are those of the classes."""
    classifier, data = frozen.classifier, frozen.data
    if settings.freeze:
        rows = np.flatnonzero(data.splits != TEST)  # the same for every fold, so that they share the features
        features, places = features_of(frozen, rows), np.searchsorted(rows, train)
        probe = Probe(classifier.spec.outputs, features, places)
        if settings.optimizer == "ridge":
            probe.solve(classifier.objective, data, train, weights)
        probe.to(frozen.engine.device)
        return Learner(probe, features, places, np.searchsorted(rows, val), finish=partial(probe.install, classifier))
    if count := settings.top_blocks:
        top, body = TopBlocks(classifier.network, count), classifier.network.get_submodule("body")
        views = [*(View(train, epoch) for epoch in range(settings.views)), View(val)]
        tokens = frozen.values(partial(tokens_below, classifier.network, count), body.parameters(), views, "float16")
        of_train, of_val = np.split(np.arange(len(tokens)), [settings.views * len(train)])
        return Learner(top, tokens, of_train, of_val, augmentation=Augmentation(mixup=settings.mixup))
    return Learner(
        classifier.network, data.images, train, val, classifier.intake, classifier.scaling, frozen.augmentation
    )
