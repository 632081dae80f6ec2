"""Random changes to whole batches of images."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from sabal.config.settings import Settings
from sabal.engine.randomness import seeded
from sabal.models.intake import OnImages, on_pixels
from sabal.models.networks import users_code
from sabal.training import distortions

_JITTER_LEVELS = 1000
STAGES_OF_GROWTH = (0, 0.25, 0.5)  # the shares of training at which `resized` changes the size


@dataclass(frozen=True)
class Augmentation:
    flip: bool = False  # mirror left to right
    shift: int = 0  # move by up to this many pixels each way, repeating the edge
    flip_vertical: bool = False
    jitter: float = 0  # change contrast and brightness by up to this much
    rotate: float = 0  # by up to this many degrees each way
    zoom: float = 0
    colour: float = 0
    mixup: float = 0
    own: OnImages | None = None

    @classmethod
    def of(cls, settings: Settings, code: dict[str, str]) -> "Augmentation":
        own = None
        if settings.augment:
            own = on_pixels(users_code.function(settings.augment, code, "augment"), settings.augment)
        amounts = settings.model_dump(include={"flip", "flip_vertical", "jitter", "rotate", "zoom", "colour", "mixup"})
        return cls(shift=settings.shift or 0, own=own, **amounts)

    def draw(self, seed: int, epoch: int, count: int) -> Tensor:
        """For each image: whether it is mirrored and upended, its move up and left, its contrast and brightness.

        Then, if any is used, its share in a mixture and the amounts of its distortions.
        """
        # Each image takes its mirror images in turn, which teaches more than drawing them afresh (from airbench).
        turns = np.random.default_rng((seed, 0, 1)).integers(0, 4, count) + epoch
        flips = [turns % (1 + self.flip), turns // (1 + self.flip) % (1 + self.flip_vertical)]
        most = np.repeat([self.shift, _JITTER_LEVELS * bool(self.jitter)], 2)
        others = np.random.default_rng((seed, epoch, 2)).integers(-most, most, (count, 4), endpoint=True)
        columns = [*flips, others]
        if self.rotate or self.zoom or self.colour or self.mixup:
            columns.append(distortions.draw(np.random.default_rng((seed, epoch, 3)), count, self.mixup))
        return torch.from_numpy(np.column_stack(columns))

    def apply(
        self, images: Tensor, draws: Tensor, scaling: Callable[[Tensor], Tensor], seed: tuple[int, ...]
    ) -> Tensor:
        """From uint8 images to the network's input. `seed` is for a user's own augmentation, and names the batch."""
        images = self.move(images, draws)
        if self.rotate or self.zoom or self.colour:
            images = distortions.distorted(images, draws[:, 7:], self.rotate, self.zoom, self.colour)
        if self.own:
            with seeded(seed, images.device.type):
                images = self.own(images)
        return self.recolour(scaling(images), draws)

    def mix(self, batch: Tensor, draws: Tensor) -> Tensor:
        return distortions.mixed(batch, draws[:, 6]) if self.mixup else batch

    def move(self, images: Tensor, draws: Tensor) -> Tensor:
        """For uint8 images of N × height × width × channels."""
        if not (self.flip or self.shift or self.flip_vertical):
            return images
        count, height, width, channels = images.shape
        mirrored, upended, up, left = draws[:, :4, None].unbind(1)
        if self.shift or self.flip_vertical:
            rows = (torch.arange(height, device=images.device) + up).clamp(0, height - 1)
            rows = torch.where(upended == 1, height - 1 - rows, rows)
            rows += height * torch.arange(count, device=images.device)[:, None]
            images = images.view(-1, width, channels).index_select(0, rows.flatten()).view_as(images)
        columns = (torch.arange(width, device=images.device) + left).clamp(0, width - 1)
        columns = torch.where(mirrored == 1, width - 1 - columns, columns)
        places = columns[:, :, None] * channels + torch.arange(channels, device=images.device)
        return images.flatten(2).gather(2, places.view(count, 1, -1).expand(-1, height, -1)).view_as(images)

    def recolour(self, inputs: Tensor, draws: Tensor) -> Tensor:
        """In place, for the network's scaled input."""
        if not self.jitter:
            return inputs
        contrast, brightness = (draws[:, 4:6, None, None, None] * (self.jitter / _JITTER_LEVELS)).unbind(1)
        return inputs.mul_(1 + contrast).add_(brightness)


def resized(inputs: Tensor, start_size: float, progress: float) -> Tensor:
    """Small for the first quarter of training, halfway there for the second, and then whole."""
    _, halfway, whole = STAGES_OF_GROWTH
    if start_size == 1 or progress >= whole:
        return inputs
    share = start_size if progress < halfway else (1 + start_size) / 2
    size = [max(1, round(share * side)) for side in inputs.shape[2:]]
    return nn.functional.interpolate(inputs, size, mode="bilinear", antialias=share < 0.5)
