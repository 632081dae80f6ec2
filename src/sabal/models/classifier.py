"""A network together with what turns pixels into its input, and its output into probabilities."""

import math
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn

from sabal.config.architectures import seen_size, shrink_factors
from sabal.config.tasks import SINGLE_LABEL
from sabal.engine.engine import Engine
from sabal.models.intake import Intake, on_pixels
from sabal.models.networks import Blueprint, network_of, users_code
from sabal.problems.objectives import objective_for
from sabal.records.datasets import PixelFormat, Units


@dataclass(frozen=True)
class ModelSpec:
    """All that is needed to rebuild a model and prepare its input, other than its weights."""

    model: str
    model_args: dict[str, Any]
    classes: list[str]
    outputs: int  # one for each class, or a single logit for the second of two
    shape: list[int]  # height, width, channels
    mean: list[float]  # for each channel of the network's input, on a scale of 0 to 1
    std: list[float]
    pixel_format: PixelFormat = field(default_factory=PixelFormat)
    code: dict[str, str] = field(default_factory=dict)  # the source of a user's own network
    views: list[list[int]] = field(default_factory=list)  # mirror images to average in, by their flipped dimensions
    view_shift: int = 0  # each view is also averaged in after a move of this many pixels, both ways along the diagonal
    sure_lead: float | None = None  # an image whose likeliest class leads the next by this much needs no other view
    gpu_speedups: bool = False
    task: str = SINGLE_LABEL
    units: Units = field(default_factory=Units)
    size: list[int] | None = None  # to which the packed pixels are resized
    head: str = "own"
    prepare: str | None = None  # a user's filter, and its source
    prepare_code: dict[str, str] = field(default_factory=dict)

    @property
    def largest_size(self) -> list[int]:
        return max(self.shape[:2], self.size or [0], key=math.prod)

    @property
    def view_count(self) -> int:
        return (1 + len(self.views)) * (3 if self.view_shift else 1)


class Scaling(nn.Module):
    """From uint8 N × height × width × channels to float N × channels × height × width."""

    mean: Tensor
    std: Tensor

    def __init__(self, spec: ModelSpec, width: int) -> None:
        super().__init__()
        # A value for each byte of a row: broadcasting over one or three channels alone is several times slower.
        for name, values in (("mean", spec.mean), ("std", spec.std)):
            self.register_buffer(name, (255 * torch.tensor(values)).repeat(width, 1), persistent=False)
        self.memory_format = torch.contiguous_format

    def forward(self, images: Tensor) -> Tensor:
        images = images.expand(-1, -1, -1, self.mean.shape[1])  # grey images, for a network that expects colour
        scaled = images.float().sub_(self.mean).div_(self.std).permute(0, 3, 1, 2)
        return scaled.contiguous(memory_format=self.memory_format)


class Classifier(nn.Module):
    def __init__(self, spec: ModelSpec, network: nn.Module | None = None) -> None:
        super().__init__()
        self.spec, self.objective = spec, objective_for(spec.task)
        prepare = None
        if spec.prepare:
            prepare = on_pixels(users_code.function(spec.prepare, spec.prepare_code, "prepare"), spec.prepare)
        factors = shrink_factors(spec.model, *(spec.size or spec.shape)[:2])
        self.intake = Intake(spec.shape, spec.size, factors, prepare)
        height, width = seen_size(spec.model, spec.size, spec.shape)
        self.scaling = Scaling(spec, width)
        if network is None:
            shape = (len(spec.mean), height, width)
            network = network_of(Blueprint(spec.model, spec.model_args, shape, spec.outputs, spec.code, spec.head))
        self.network = network

    def placed(self, engine: Engine) -> "Classifier":
        engine.place(self.network)
        self.intake.to(engine.device)
        self.scaling.to(engine.device).memory_format = engine.memory_format
        return self

    def forward(self, images: Tensor) -> Tensor:
        """Each class's probability, for uint8 images of N × height × width × channels."""
        return self.answers(images)[0]

    def answers(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """The probabilities, and those from each image as it is, without its other views."""
        pixels = self.intake(images)
        first = self._probabilities(self.scaling(pixels))
        if self.spec.view_count == 1:
            return first, first
        if self.spec.sure_lead is None:
            return self._over_views(pixels, first), first
        is_unsure = self.objective.lead(first) < self.spec.sure_lead
        if torch.compiler.is_exporting():  # the same answers, with no size that depends on them
            return torch.where(is_unsure[:, None], self._over_views(pixels, first), first), first
        [unsure] = is_unsure.nonzero(as_tuple=True)
        if len(unsure) == 0:
            return first, first
        return first.index_copy(0, unsure, self._over_views(pixels[unsure], first[unsure])), first

    def _over_views(self, pixels: Tensor, first: Tensor) -> Tensor:
        inputs = self.scaling(pixels)
        views = [inputs, *(inputs.flip(dimensions) for dimensions in self.spec.views)]
        if by := self.spec.view_shift:
            moves = ((by, -by, by, -by), (-by, by, -by, by))
            views += [nn.functional.pad(view, move, "replicate") for view in views for move in moves]
        return torch.stack([first, *map(self._probabilities, views[1:])]).mean(0)

    def _probabilities(self, inputs: Tensor) -> Tensor:
        return self.objective.probabilities(self.network(inputs).float())
