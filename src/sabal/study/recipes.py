"""The recipes, each holding only what differs from the defaults, and how one is fitted to a dataset."""

import math
from dataclasses import dataclass
from typing import Any

from sabal.errors import suggest
from sabal.study.architectures import ARCHITECTURES
from sabal.study.section import Mistake
from sabal.study.settings import Settings

_WORKSHOP = {"model": "workshop-cnn", "batch_size": 32, "epochs": 5, "holdout": False}

RECIPES: dict[str, dict[str, Any]] = {
    "workshop-cnn": _WORKSHOP,
    "workshop-cnn2": _WORKSHOP | {"model": "workshop-cnn2"},
    "softmax-cnn": _WORKSHOP | {"softmax": True},
    "mlp": {"model": "mlp", "epochs": 5, "holdout": False},
    "fashion-binary": {
        "model": "fashion-binary",
        "scaling": "symmetric",
        "loss": "binary",
        "epochs": 50,
        "holdout": False,
    },
    "fashion-dense": {"model": "fashion-dense", "scaling": "symmetric", "epochs": 100, "patience": 10},
    "lenet": {
        "model": "lenet",
        "scaling": "symmetric",
        "optimizer": "sgd",
        "batch_size": 4,
        "epochs": 2,
        "holdout": False,
    },
    "fast": {
        "model": "fast",
        "scaling": "standard",
        "label_smoothing": 0.15,
        "optimizer": "muon",
        "lr": 0.22,
        "momentum": 0.6,
        "schedule": "linear",
        "epochs": None,  # about _UPDATES updates, whatever the dataset's size
        "batch_size": 256,
        "drop_last": True,
        "precision": "native",
    },
}
_UPDATES = 180


@dataclass(frozen=True)
class DatasetFacts:
    """What a recipe adapts to."""

    name: str
    classes: int
    shape: tuple[int, ...]
    train_images: int
    val_images: int
    test_images: int
    flip: bool

    @property
    def bytes(self) -> int:
        return (self.train_images + self.val_images + self.test_images) * math.prod(self.shape)


def with_overrides(recipe: str, overrides: dict[str, Any]) -> Settings:
    """An experiment's settings, as far as they can be known without its dataset."""
    base = RECIPES[recipe]
    values = base | overrides
    model = values["model"]
    if model not in ARCHITECTURES:
        raise Mistake("model", message=f'unknown model "{model}"; {suggest(model, ARCHITECTURES)}')
    defaults = ARCHITECTURES[model]
    arguments = defaults.checked(defaults.model_dump() | values.get("model_args", {}), "model_args")
    values["model_args"] = arguments.model_dump()
    if "holdout" not in overrides and (model != base["model"] or values.get("patience")):
        values["holdout"] = True
    settings = Settings.checked(values)
    if settings.epochs is None and base["epochs"] is not None:
        raise Mistake("epochs", message="found nothing; give a number, or remove the setting")
    if "lr" not in overrides and (base.get("optimizer") == "muon") != (settings.optimizer == "muon"):
        raise Mistake("optimizer", message="give lr too: about 0.2 suits muon, 0.001 adam and 0.01 sgd")
    if settings.patience and not settings.holdout:
        raise Mistake("holdout", message="early stopping needs validation images; add patience: null")
    if settings.softmax and settings.loss == "binary":
        raise Mistake("softmax", message="a binary loss has one output, whose softmax is always 1; remove this")
    return settings


def fitted(settings: Settings, data: DatasetFacts) -> Settings:
    """The settings of a run: nothing is left open, and nothing contradicts the data."""
    if settings.loss == "binary" and data.classes != 2:
        raise Mistake(
            "recipe",
            message=f'a binary loss needs two classes, and dataset "{data.name}" has {data.classes}; '
            "choose two with the dataset's classes: [a, b], or set loss: cross-entropy",
        )
    if settings.patience and not data.val_images:
        raise Mistake(
            "patience",
            message=f'early stopping needs validation images, and dataset "{data.name}" has none; '
            "raise its split.val, or set patience: null",
        )
    holdout = settings.holdout and data.val_images > 0
    images = data.train_images + (0 if holdout else data.val_images)
    epochs = settings.epochs or max(0.5, _UPDATES / max(1, images // settings.batch_size))
    return settings.model_copy(update={"flip": settings.flip and data.flip, "holdout": holdout, "epochs": epochs})
