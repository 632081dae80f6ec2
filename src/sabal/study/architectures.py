"""The built-in networks by name, with the `model_args` that each takes."""

from pydantic import PositiveInt

from sabal.study.section import Section
from sabal.study.settings import Share, is_own


class TutorialArgs(Section):
    filters: list[PositiveInt] = []
    kernel: PositiveInt = 3
    pool: bool = False
    hidden: list[PositiveInt] = []
    output_dropout: Share = 0.0


class FastArgs(Section):
    width: PositiveInt = 16


ARCHITECTURES: dict[str, Section] = {
    "workshop-cnn": TutorialArgs(filters=[32], hidden=[128]),
    "workshop-cnn2": TutorialArgs(filters=[16, 32], hidden=[128]),
    "mlp": TutorialArgs(hidden=[128]),
    "fashion-binary": TutorialArgs(hidden=[256, 128, 32], output_dropout=0.25),
    "fashion-dense": TutorialArgs(hidden=[256, 128, 64]),
    "lenet": TutorialArgs(filters=[6, 16], kernel=5, pool=True, hidden=[120, 84]),
    "fast": FastArgs(),
}


def is_from_library(model: str) -> bool:
    """Any other name is timm's or torchvision's, which only a job can look up."""
    return model not in ARCHITECTURES and not is_own(model)
