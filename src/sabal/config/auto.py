"""The recipe `auto`: the ordinary runs that it tries, which follow from the data's size and shape and from `effort`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sabal.config.cost import operations_of_training
from sabal.config.recipes import DatasetFacts, fitted, with_overrides
from sabal.config.tasks import TASKS

# The settings that a user may give it. It chooses the others.
FOR_ALL = {"size", "prepare", "class_weights", "precision", "gpu_speedups", "compile"}
FOR_TRAINED = {"rotate", "zoom", "colour", "mixup", "augment"}
UNEVEN = 4  # the largest class over the smallest
MOST_TOKEN_BYTES = 4e9
_SMALL, _BASE = "vit_small_patch14_dinov2.lvd142m", "vit_base_patch14_dinov2.lvd142m"
_PATCH, _BYTES_PER_TOKEN, _OPERATIONS_PER_PATCH = 14, 2 * 384, 4.6e7
_LARGEST_SMALL_SIDE = 64
_MANY_IMAGES = 10_000
# Floating-point operations. Two cores of a laptop do about 1e13 in a minute.
_FOR_ONE_PASS, _FOR_TOP_BLOCKS, _FROM_SCRATCH = 1e13, 3e14, {"low": 0, "medium": 7e13, "high": 3e15}
_FOR_CONVOLUTIONS = 1.5e14
_FOLDS = 3

_TOP_BLOCKS = {"model": _SMALL, "top_blocks": 3}
_DISTORTED = {"rotate": 15, "zoom": 0.15, "colour": 0.1, "label_smoothing": 0.1}


@dataclass(frozen=True)
class Candidate:
    name: str
    recipe: str
    settings: dict[str, Any]
    folds: int = 1  # with more, each of that many runs leaves out a part of the training images

    @property
    def is_pretrained(self) -> bool:
        return self.recipe in ("probe", "finetune")


def candidates(data: DatasetFacts, effort: str, given_size: list[int] | None = None) -> list[Candidate]:
    """Those of a lower effort come first and unchanged, so that raising it reuses them."""
    is_small = min(data.shape[:2]) <= _LARGEST_SMALL_SIDE
    is_many_small, is_picture = is_small and data.train_images >= _MANY_IMAGES, data.shape[2] in (1, 3)
    size = given_size or _size(data, _patches(data, is_small))
    found = [Candidate("frozen DINOv2-S", "probe", {"model": _SMALL, "size": size})]
    if is_many_small or not is_picture:
        found.append(Candidate("fast from scratch", "fast", {}))
    if effort == "low":
        return found

    if is_picture and not is_many_small and (top := _top_blocks(data, size)):
        found.append(top)
    if is_picture and not is_small and (convolutional := _convolutional(data, size)):
        found.append(convolutional)
    if is_many_small or not is_picture:
        found += _strong(data, "medium")
    if effort == "medium":
        return found

    large = given_size or _size(data, 256 if is_small else 512)
    found += [
        Candidate("fine-tuned DINOv2-S", "finetune", {"model": _SMALL, "size": large, **_DISTORTED}, _FOLDS),
        Candidate("fine-tuned DINOv2-B", "finetune", {"model": _BASE, "size": large, "lr": 5e-5, **_DISTORTED}),
        Candidate(
            "fine-tuned ConvNeXt-T", "finetune", {"model": "convnext_tiny.fb_in22k", "size": large, **_DISTORTED}
        ),
    ]
    return found + [each for each in (_strong(data, "high") if is_small else ()) if each not in found]


def from_scratch(data: DatasetFacts, effort: str) -> list[Candidate]:
    """For when no pretrained weights can be had."""
    efforts = list(_FROM_SCRATCH)[1 : list(_FROM_SCRATCH).index(effort) + 1]
    strong = {each.name: each for level in efforts for each in _strong(data, level)}
    return [Candidate("fast from scratch", "fast", {}), *strong.values()]


def settings_of(candidate: Candidate, data: DatasetFacts, given: dict[str, Any]) -> dict[str, Any]:
    """With those of the user's settings that apply to it."""
    weighted = {"class_weights": "balanced"} if is_uneven(data.class_sizes) else {}
    passed = FOR_ALL | (set() if candidate.recipe == "probe" else FOR_TRAINED)
    own = weighted | candidate.settings | TASKS[data.task].defaults
    return own | {name: value for name, value in given.items() if name in passed}


def is_uneven(sizes: Sequence[int]) -> bool:
    """Classes of one or two images are more likely slips than worth as much as the others."""
    real = [size for size in sizes if size > 2] or [1]
    return max(real) >= UNEVEN * min(real)


def _patches(data: DatasetFacts, is_small: bool) -> float:
    """As many as one pass can afford. A tiny image is enlarged, since a patch should hold only a part of an object."""
    images = (data.train_images + data.val_images + data.test_images) * math.ceil(data.shape[2] / 3)
    affordable = _FOR_ONE_PASS / _OPERATIONS_PER_PATCH / images
    least, most = (25, 64) if is_small else (64, max(64, min(256, data.shape[0] * data.shape[1] // _PATCH**2)))
    # In steps, so that a few more images seldom change it.
    return min(most, max(least, 2 ** (round(2 * math.log2(affordable)) / 2)))


def _size(data: DatasetFacts, patches: float) -> list[int]:
    rows = max(1, min(round(math.sqrt(patches * data.shape[0] / data.shape[1])), round(patches)))
    columns = max(1, min(round(rows * data.shape[1] / data.shape[0]), round(1.2 * patches / rows)))
    return [_PATCH * rows, _PATCH * columns]


def _top_blocks(data: DatasetFacts, size: list[int]) -> Candidate | None:
    each = (size[0] * size[1] // _PATCH**2 + 1) * _BYTES_PER_TOKEN
    for views in (2, 1):
        candidate = Candidate("top blocks of DINOv2-S", "finetune", _TOP_BLOCKS | {"size": size, "views": views})
        fits = each * (views * data.train_images + data.val_images) <= MOST_TOKEN_BYTES
        if fits and _cost(candidate, data) <= _FOR_TOP_BLOCKS:
            return candidate
    return None


def _convolutional(data: DatasetFacts, size: list[int]) -> Candidate | None:
    """It errs on other images than a transformer does, which is what an average gains by."""
    candidate = Candidate("fine-tuned ResNet-18", "finetune", {"model": "resnet18", "size": size, **_DISTORTED})
    return candidate if _cost(candidate, data) <= _FOR_CONVOLUTIONS else None


def _strong(data: DatasetFacts, effort: str) -> list[Candidate]:
    """The widest that the effort can afford, if any."""
    widths = (
        Candidate(f"strong of width {width} from scratch", "strong", {"model_args": {"width": width}})
        for width in (64, 48, 32, 24, 16)
    )
    return [each for each in widths if _cost(each, data) <= _FROM_SCRATCH[effort]][:1]


def _cost(candidate: Candidate, data: DatasetFacts) -> float:
    settings = fitted(candidate.recipe, with_overrides(candidate.recipe, candidate.settings), data)
    return operations_of_training(settings, data.shape, data.train_images, data.val_images)
