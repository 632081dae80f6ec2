"""Random changes to whole batches of uint8 images, N × height × width × channels."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor


@dataclass(frozen=True)
class Augmentation:
    flip: bool = False  # mirror left to right, half of the time
    shift: int = 0  # move by up to this many pixels each way, repeating the edge
    flip_vertical: bool = False

    def draw(self, random: np.random.Generator, count: int) -> Tensor:
        """For each image: whether it is mirrored, how far it moves up and left, and whether it is upended."""
        low, high = [0, -self.shift, -self.shift, 0], [self.flip, self.shift, self.shift, self.flip_vertical]
        return torch.from_numpy(random.integers(low, high, (count, 4), endpoint=True))

    def apply(self, images: Tensor, draws: Tensor) -> Tensor:
        if not (self.flip or self.shift or self.flip_vertical):
            return images
        count, height, width, channels = images.shape
        mirrored, up, left, upended = draws[:, :, None].unbind(1)
        if self.shift or self.flip_vertical:
            rows = (torch.arange(height, device=images.device) + up).clamp(0, height - 1)
            rows = torch.where(upended == 1, height - 1 - rows, rows)
            rows += height * torch.arange(count, device=images.device)[:, None]
            images = images.view(-1, width, channels).index_select(0, rows.flatten()).view_as(images)
        columns = (torch.arange(width, device=images.device) + left).clamp(0, width - 1)
        columns = torch.where(mirrored == 1, width - 1 - columns, columns)
        places = columns[:, :, None] * channels + torch.arange(channels, device=images.device)
        return images.flatten(2).gather(2, places.view(count, 1, -1).expand(-1, height, -1)).view_as(images)
