"""A network together with what turns pixels into its input, and its output into probabilities."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from sabal.models.fast import FastNet
from sabal.models.tutorial import TutorialNet


@dataclass(frozen=True)
class ModelSpec:
    """All that is needed to rebuild a model, other than its weights."""

    model: str
    model_args: dict[str, Any]
    classes: list[str]
    outputs: int  # one for each class, or a single logit for the second of two
    shape: list[int]  # height, width, channels
    mean: list[float]  # for each channel, on a scale of 0 to 1
    std: list[float]


class Scaling(nn.Module):
    """From uint8 N × height × width × channels to float N × channels × height × width."""

    mean: Tensor
    std: Tensor

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__()
        # A value for each byte of a row: broadcasting over one or three channels alone is several times slower.
        for name, values in (("mean", spec.mean), ("std", spec.std)):
            self.register_buffer(name, (255 * torch.tensor(values)).repeat(spec.shape[1], 1), persistent=False)
        self.memory_format = torch.contiguous_format

    def forward(self, images: Tensor) -> Tensor:
        scaled = images.float().sub_(self.mean).div_(self.std).permute(0, 3, 1, 2)
        return scaled.contiguous(memory_format=self.memory_format)


class Classifier(nn.Module):
    def __init__(self, spec: ModelSpec, seed: int = 0) -> None:
        """Seeds torch, and makes the network on the CPU so that it starts alike on every device."""
        super().__init__()
        self.spec = spec
        self.scaling = Scaling(spec)
        height, width, channels = spec.shape
        torch.manual_seed(seed)
        architecture = FastNet if spec.model == "fast" else TutorialNet
        self.network: nn.Module = architecture((channels, height, width), spec.outputs, **spec.model_args)

    def forward(self, images: Tensor) -> Tensor:
        """Each class's probability, for uint8 images of N × height × width × channels."""
        return class_scores(self.network(self.scaling(images))).softmax(1)


def class_scores(outputs: Tensor) -> Tensor:
    """A single logit z becomes [0, z], whose softmax is the sigmoid of z."""
    return nn.functional.pad(outputs, (1, 0)) if outputs.shape[1] == 1 else outputs
