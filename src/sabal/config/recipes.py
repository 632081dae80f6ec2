"""The recipes, each holding only what differs from the defaults, and how one is fitted to a dataset."""

import math
import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Any

from sabal.config.architectures import (
    ARCHITECTURES,
    HUB,
    TORCHVISION,
    TutorialArgs,
    is_from_library,
    seen_size,
    usual_name,
)
from sabal.config.settings import PRETRAINED, Settings, is_own
from sabal.config.tasks import SINGLE_LABEL, TASKS
from sabal.errors import ConfigError, suggest

AUTO = "auto"  # which is several of the others
_WORKSHOP = {"model": "workshop-cnn", "batch_size": 32, "epochs": 5, "holdout": False}
_PRETRAINED = {
    "model": "resnet18",
    "weights": PRETRAINED,
    "scaling": "model",
    "optimizer": "adamw",
    "schedule": "cosine",
    "drop_last": True,
    "precision": "native",
}
_SAFETENSORS_ONLY = (
    "expected pretrained, null or a .safetensors file. A .pt file can run code when opened; "
    "write yours with safetensors.torch.save_model(model, 'weights.safetensors')"
)
_NO_AUGMENTATION = "a frozen network's features are computed once, so no augmentation can apply; remove it"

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
        "batch_size": 256,
        "drop_last": True,
        "precision": "native",
    },
    "strong": {
        "model": "strong",
        "scaling": "standard",
        "label_smoothing": 0.2,
        "optimizer": "muon-sgd",
        "lr": 0.18,
        "momentum": 0.6,
        "weight_decay": 0.002,
        "schedule": "linear",
        "batch_size": None,
        "drop_last": True,
        "flip": True,
        "flip_vertical": True,
        "shift": None,
        "jitter": 0.13,
        "start_size": 0.75,
        "average_flips": True,
        "average_shifts": True,
        "precision": "native",
    },
    "finetune": {
        **_PRETRAINED,  # its lr is below
        "weight_decay": 0.01,
        "warmup": 0.25,
        "batch_size": 32,
        "flip": True,
        "flip_vertical": True,
        "shift": None,
        "average_flips": True,
    },
    "probe": {
        **_PRETRAINED,
        "freeze": True,
        "head": "depths",
        "optimizer": "ridge",
        "lr": 0.003,
        "weight_decay": 0.1,
        "batch_size": 128,
    },
}
_FOR_DINOV2 = {"head": "pooled", "head_lr": 0.001, "layer_decay": 0.8, "weight_decay": 0.05, "label_smoothing": 0.1}
_FOR_TOP_BLOCKS = _FOR_DINOV2 | {
    "lr": 0.0002,
    "layer_decay": 1,
    "warmup": 0.15,
    "batch_size": 16,
    "zoom": 0.1,
    "average_flips": False,
}
# Whoever sets one of these wants a head that is trained step by step.
_OF_STEPS = {"loss_args", "softmax", "label_smoothing", "lr", "momentum", "weight_decay", "schedule", "warmup"}
_OF_STEPS |= {"epochs", "batch_size", "patience", "head_lr"}
_AUGMENTATIONS = ("flip", "flip_vertical", "shift", "jitter", "rotate", "zoom", "colour", "mixup", "augment")
# For the recipes without a number of epochs: about this many updates, within the least and the most epochs.
_LENGTHS = {"fast": (130, 0.5, 130), "strong": (425, 7, 425), "finetune": (360, 4, 30), "probe": (500, 10, 100)}
_LENGTH_OF_TOP_BLOCKS = (440, 2, 15)
# finetune's rate by the network's name. timm's own ResNets have large weights, and need large steps. Those steps
# would wipe out what a network without batch norm has learnt.
_FINETUNING_RATES = {
    r"resnet18(\.a1_in1k)?": 0.004,
    r"resnet\d+d?(\.a[123]_\w+)?": 0.002,
    r"(?!.*vit).*(resne[xs]?t|densenet|efficientnet|mobilenet|regnet|mnasnet|shufflenet|inception).*": 0.0006,
    r".*": 0.0001,
}


@dataclass(frozen=True)
class DatasetFacts:
    """What a recipe adapts to."""

    name: str
    classes: list[str]
    shape: tuple[int, ...]
    train_images: int
    val_images: int
    test_images: int
    flips: tuple[str, ...]
    class_sizes: tuple[int, ...] = ()  # among the training images, where each has one class
    task: str = SINGLE_LABEL

    @property
    def bytes(self) -> int:
        return (self.train_images + self.val_images + self.test_images) * math.prod(self.shape)

    def in_folds(self, count: int | None) -> "DatasetFacts":
        if count is None:
            return self
        images = self.train_images + self.val_images
        held_out = math.ceil(images / count)
        return replace(self, train_images=images - held_out, val_images=held_out)


def with_overrides(recipe: str, overrides: dict[str, Any]) -> Settings:
    """An experiment's settings, as far as they can be known without its dataset."""
    base = RECIPES[recipe]
    values = base | overrides
    model = values["model"] = usual_name(values["model"])
    _check_name("model", model, ARCHITECTURES, open_ended=True)
    _check_name("loss", values.get("loss", "binary"), ("cross-entropy", "binary", "smooth-l1"))
    for role in ("augment", "prepare"):
        if values.get(role) and not is_own(values[role]):
            raise ConfigError(
                role, message=f'expected a file and a name in it, like my_{role}.py:Name, not "{values[role]}"'
            )
    if model in ARCHITECTURES:
        defaults = ARCHITECTURES[model]
        values["model_args"] = defaults.checked(
            defaults.model_dump() | values.get("model_args", {}), "model_args"
        ).model_dump()

    # Where the user changes one part of a recipe, the parts that hang on it follow.
    implied: dict[str, Any] = {}
    if model != base["model"] or values.get("patience"):
        implied["holdout"] = True
    if recipe == "strong" and model != "strong":
        implied |= {"optimizer": "muon", "start_size": 1}  # another network may take one size only
    if not is_from_library(model) and base.get("weights"):
        implied |= {"weights": None, "scaling": "standard"}
    elif recipe == "finetune":
        implied["lr"] = next(rate for names, rate in _FINETUNING_RATES.items() if re.fullmatch(names, model))
        implied |= _FOR_TOP_BLOCKS if values.get("top_blocks") else _FOR_DINOV2 if "dinov2" in model else {}
    if not is_from_library(model) or model.startswith(TORCHVISION) or (recipe == "probe" and not values["freeze"]):
        implied["head"] = "own"
    wants_steps = _OF_STEPS & overrides.keys() or is_own(values.get("loss")) or not values.get("freeze")
    if base.get("optimizer") == "ridge" and wants_steps:
        implied["optimizer"] = "adamw"
    if values.get("weights") == PRETRAINED and is_from_library(model):
        implied["scaling"] = "model"
    if is_own(values.get("loss", "")):
        implied |= {"softmax": False, "label_smoothing": 0}
    if values.get("freeze"):
        implied |= {"flip": False, "flip_vertical": False, "shift": 0, "jitter": 0, "start_size": 1}
    settings = Settings.checked(values | {name: value for name, value in implied.items() if name not in overrides})

    own_loss, library = is_own(settings.loss), is_from_library(model)
    new_kind_of_rate = ("muon" in base.get("optimizer", "")) != ("muon" in settings.optimizer)
    augments = any(getattr(settings, name) for name in _AUGMENTATIONS) or settings.start_size < 1
    is_timms, top = library and not model.startswith(TORCHVISION), settings.top_blocks
    has_rates = settings.layer_decay < 1 or settings.head_lr
    weights_file = settings.weights not in (None, PRETRAINED) and str(settings.weights)
    contradictions = [
        ("epochs", settings.epochs is None and recipe not in _LENGTHS, "found nothing; give a number, or remove it"),
        ("optimizer", new_kind_of_rate and "lr" not in overrides, "give lr too: 0.2 suits muon, 0.001 adam, 0.01 sgd"),
        ("holdout", settings.patience and not settings.holdout, "early stopping needs validation; add patience: null"),
        ("softmax", settings.softmax and settings.loss != "cross-entropy", "only cross-entropy takes this; remove it"),
        ("label_smoothing", own_loss and settings.label_smoothing, "your own loss ignores this; use loss_args"),
        ("loss_args", settings.loss_args and not own_loss, "only a loss of your own takes these; remove them"),
        ("weights", settings.weights == PRETRAINED and not library, f"{model} has none; name a .safetensors file"),
        ("weights", weights_file and not weights_file.endswith(".safetensors"), _SAFETENSORS_ONLY),
        ("scaling", settings.scaling == "model" and not library, f"{model} has no scaling of its own; choose another"),
        ("freeze", settings.freeze and augments, _NO_AUGMENTATION),
        (
            "optimizer",
            settings.optimizer == "ridge" and not settings.freeze,
            "it solves a last layer; add freeze: true",
        ),
        ("optimizer", settings.optimizer == "ridge" and own_loss, "it cannot use your own loss; choose adamw"),
        ("optimizer", has_rates and "muon" in settings.optimizer, "layer_decay and head_lr need adam, adamw or sgd"),
        ("head", settings.head != "own" and not is_timms, "only timm's networks can be given another; remove this"),
        ("top_blocks", top and not is_timms, "it needs a vision transformer, like vit_small_patch14_dinov2"),
        ("top_blocks", top and (settings.freeze or settings.start_size < 1), "remove it, or freeze and start_size"),
        ("head", top and settings.head != "pooled", "top_blocks trains a pooled head; set head: pooled"),
        ("views", "views" in overrides and not top, "only top_blocks keeps views of the images; remove this"),
        ("optimizer", settings.optimizer == "muon-sgd" and model != "strong", "it suits model strong alone; use muon"),
        ("start_size", settings.start_size < 1 and model in set(ARCHITECTURES) - {"strong"}, f"{model} has one size"),
    ]
    for setting, found, advice in contradictions:
        if found:
            raise ConfigError(setting, message=advice)
    return settings


def _check_name(setting: str, name: str, known: Collection[str], open_ended: bool = False) -> None:
    if name in known or is_own(name) or (open_ended and name.startswith(HUB)):
        return
    if ".py" in name or ":" in name:
        raise ConfigError(setting, message=f'expected a file and a class, like my_{setting}.py:Name, not "{name}"')
    if not open_ended or not name or get_close_matches(name.lower(), known, cutoff=0.8):
        raise ConfigError(setting, message=f'unknown {setting} "{name}"; {suggest(name, known)}')


def fitted(recipe: str, settings: Settings, data: DatasetFacts) -> Settings:
    """The settings of a run: nothing is left open, and nothing contradicts the data."""
    if settings.size:
        data = replace(data, shape=(*settings.size, data.shape[2]))
    if settings.loss == "binary" and data.task == SINGLE_LABEL and len(data.classes) != 2:
        raise ConfigError(
            "recipe",
            message=f'a binary loss needs two classes, and dataset "{data.name}" has {len(data.classes)}; '
            "choose two with the dataset's classes: [a, b], or set loss: cross-entropy",
        )
    if isinstance(ARCHITECTURES.get(settings.model), TutorialArgs):
        side = TutorialArgs(**settings.model_args).smallest_side
        if min(data.shape[:2]) < side:
            raise ConfigError(
                "model",
                message=f'the images of dataset "{data.name}", {data.shape[0]}×{data.shape[1]} pixels, are too small '
                f"for {settings.model}, which needs {side} a side; raise the dataset's size, or choose another model",
            )
    if settings.patience and not data.val_images:
        raise ConfigError(
            "patience",
            message=f'early stopping needs validation images, and dataset "{data.name}" has none; '
            "raise its split.val, or set patience: null",
        )
    for name in settings.class_weights if isinstance(settings.class_weights, dict) else ():
        if name not in data.classes:
            message = f'dataset "{data.name}" has no class "{name}"; {suggest(name, data.classes)}'
            raise ConfigError("class_weights", message=message)
    holdout = settings.holdout and data.val_images > 0
    images = data.train_images + (0 if holdout else data.val_images)
    rows, columns = seen_size(settings.model, None, data.shape)
    # As large as memory allows, yet with 16 updates in an epoch.
    batch_size = settings.batch_size or max(16, min(1000, 2**20 // (rows * columns), images // 16))
    epochs = settings.epochs
    if settings.optimizer == "ridge":
        epochs = 1  # which only scores the training images
    elif epochs is None:
        updates, least, most = _LENGTH_OF_TOP_BLOCKS if settings.top_blocks else _LENGTHS[recipe]
        epochs = updates / max(1, images // batch_size)
        epochs = float(min(max(least, round(epochs) if recipe in ("finetune", "probe") else epochs), most))
    flips = {name: getattr(settings, name) and name in data.flips for name in ("flip", "flip_vertical")}
    shift = round(min(rows, columns) / 16) if settings.shift is None else settings.shift
    settled: dict[str, Any] = {"holdout": holdout, "epochs": epochs, "shift": shift, "batch_size": batch_size}
    settled |= {} if is_own(settings.loss) else TASKS[data.task].settled
    return settings.model_copy(update=flips | settled)
