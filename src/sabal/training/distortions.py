"""Turning, zooming, recolouring and mixing whole batches, each image by amounts of its own."""

import math

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from sabal.models.intake import as_pixels

_LEVELS = 1000  # amounts are drawn as whole numbers up to this, like the other draws


def draw(random: np.random.Generator, count: int, mixup: float) -> NDArray[np.int64]:
    """For each image its share in a mixture, and then its turn, zoom, brightness, saturation and three tints."""
    amounts = random.integers(-_LEVELS, _LEVELS, (count, 7), endpoint=True)
    shares = random.beta(mixup + 1, mixup, count) if mixup else np.ones(count)
    return np.column_stack([(_LEVELS * shares).round().astype(np.int64), amounts])


def distorted(images: Tensor, draws: Tensor, rotate: float, zoom: float, colour: float) -> Tensor:
    """For uint8 images of N × height × width × channels."""
    levels, amounts = images.permute(0, 3, 1, 2).float(), draws / _LEVELS
    if rotate or zoom:
        levels = _warped(levels, amounts[:, 0] * math.radians(rotate), 1 + amounts[:, 1] * zoom)
    if colour:
        brightness, saturation = (1 + colour * amounts[:, 2:4, None, None, None]).unbind(1)
        tints = 1 + colour / 2 * amounts[:, 4:].repeat(1, levels.shape[1])[:, : levels.shape[1], None, None]
        grey = levels.mean(1, keepdim=True)
        levels = (grey + saturation * (levels - grey)) * (brightness * tints)
    return as_pixels(levels)


def mixed(batch: Tensor, draws: Tensor) -> Tensor:
    """Mixup (Zhang and others, 2018), with each image blended with its neighbour in the batch.

    Each keeps its own label. With shares drawn from Beta(a + 1, a), that has the same expected loss as mixing the
    labels too (Huszár, 2017), and so it works with any loss.
    """
    shares = (draws / _LEVELS).view(-1, *[1] * (batch.ndim - 1)).to(batch.dtype)
    return torch.lerp(batch.roll(1, 0), batch, shares)


def _warped(levels: Tensor, angles: Tensor, scales: Tensor) -> Tensor:
    """About the centre, repeating the edge. The grid's units are half a side, so a turn must allow for the shape."""
    wideness = levels.shape[3] / levels.shape[2]
    cos, sin, zero = angles.cos() / scales, angles.sin() / scales, torch.zeros_like(angles)
    matrices = torch.stack([cos, -sin / wideness, zero, sin * wideness, cos, zero], 1).view(-1, 2, 3)
    grid = nn.functional.affine_grid(matrices, list(levels.shape), align_corners=False)
    return nn.functional.grid_sample(levels, grid, padding_mode="border", align_corners=False)
