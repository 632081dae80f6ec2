"""The built-in networks by name, with the `model_args` that each takes."""

import math
import re
from collections.abc import Sequence

from pydantic import PositiveInt

from sabal.config.section import Section
from sabal.config.settings import Settings, Share, is_own


class TutorialArgs(Section):
    filters: list[PositiveInt] = []
    kernel: PositiveInt = 3
    pool: bool = False
    hidden: list[PositiveInt] = []
    output_dropout: Share = 0.0

    @property
    def smallest_side(self) -> int:
        side = 1
        for _ in self.filters:
            side = side * (2 if self.pool else 1) + self.kernel - 1
        return side


class FastArgs(Section):
    width: PositiveInt = 16


class StrongArgs(Section):
    width: PositiveInt = 64


SMALLEST_SIDE = 28
_LARGEST_AREA = {"fast": 64 * 64, "strong": 128 * 128}
HUB, TORCHVISION = "hf-hub:", "torchvision/"

ARCHITECTURES: dict[str, Section] = {
    "workshop-cnn": TutorialArgs(filters=[32], hidden=[128]),
    "workshop-cnn2": TutorialArgs(filters=[16, 32], hidden=[128]),
    "mlp": TutorialArgs(hidden=[128]),
    "fashion-binary": TutorialArgs(hidden=[256, 128, 32], output_dropout=0.25),
    "fashion-dense": TutorialArgs(hidden=[256, 128, 64]),
    "lenet": TutorialArgs(filters=[6, 16], kernel=5, pool=True, hidden=[120, 84]),
    "fast": FastArgs(),
    "strong": StrongArgs(),
}


def shrink_factors(model: str, rows: int, columns: int) -> tuple[int, int]:
    """How many pixels to average along each side, to come near the model's largest area with no side too small."""
    factor = math.ceil(math.sqrt(rows * columns / _LARGEST_AREA.get(model, rows * columns)))
    return max(1, min(factor, rows // SMALLEST_SIDE)), max(1, min(factor, columns // SMALLEST_SIDE))


def seen_size(model: str, size: Sequence[int] | None, packed: Sequence[int]) -> tuple[int, int]:
    """The rows and columns that the network is given: the experiment's `size` or the dataset's, averaged down."""
    rows, columns = (size or packed)[:2]
    down, across = shrink_factors(model, rows, columns)
    return rows // down, columns // across


def is_plain_arithmetic(settings: Settings) -> bool:
    """Whether every step launches the same kernels. Anyone else's Python may decide something anew each time."""
    return settings.model in ARCHITECTURES and not is_own(settings.loss)


def usual_name(model: str) -> str:
    """One spelling for a network. timm's own repositories have its names, and any other is hf-hub:owner/name."""
    on_hub = re.fullmatch(r"(?:hf[-_]hub:|https://huggingface\.co/)?(\w[\w.-]*)/(\w[\w.-]*)/?", model)
    if not on_hub or model.startswith(TORCHVISION) or model.endswith(".py"):
        return model
    return on_hub[2] if on_hub[1] == "timm" else f"{HUB}{on_hub[1]}/{on_hub[2]}"


def is_from_library(model: str) -> bool:
    """Any other name is timm's or torchvision's, which only a job can look up."""
    return model not in ARCHITECTURES and not is_own(model)
