"""Layers that the built-in networks share."""

import torch
from torch import Tensor, nn

from sabal.config.architectures import SMALLEST_SIDE, shrink_factors


class Flatten(nn.Flatten):
    """Hands the gradient back in the maps' own memory layout. A mixture of two slows the layers before it."""

    def forward(self, maps: Tensor) -> Tensor:
        if maps.requires_grad and not maps.is_contiguous() and not torch.compiler.is_compiling():
            maps.register_hook(lambda gradient: gradient.contiguous(memory_format=torch.channels_last))
        return super().forward(maps)


def resizing(model: str, rows: int, columns: int) -> tuple[list[nn.Module], int, int]:
    """Any first layers that images too large or too small for the model need, and the rows and columns after them."""
    layers: list[nn.Module] = []
    shrink = shrink_factors(model, rows, columns)
    if max(shrink) > 1:
        layers.append(nn.AvgPool2d(shrink))
        rows, columns = rows // shrink[0], columns // shrink[1]
    if min(rows, columns) < SMALLEST_SIDE:
        rows, columns = max(rows, SMALLEST_SIDE), max(columns, SMALLEST_SIDE)
        layers.append(nn.Upsample((rows, columns), mode="bilinear"))
    return layers, rows, columns
