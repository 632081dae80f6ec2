"""The network of the `strong` recipe. Its ideas are from Keller Jordan's airbench."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from sabal.config.architectures import SMALLEST_SIDE
from sabal.models.networks.layers import resizing

_PATCH = 2


class Whitening(nn.Conv2d):
    """Fixed filters that make the values of each small patch uncorrelated, and give each with both signs."""

    bias: nn.Parameter

    def __init__(self, channels: int, full_rows: int) -> None:
        super().__init__(channels, 2 * channels * _PATCH**2, _PATCH)
        self._full_rows = full_rows
        self.weight.requires_grad_(False)
        nn.init.zeros_(self.bias)

    def forward(self, images: Tensor) -> Tensor:
        # The bias's gradient costs a whole convolution, so it learns only while training uses smaller images.
        bias = self.bias if images.shape[2] < self._full_rows else self.bias.detach()
        return nn.functional.conv2d(images, self.weight, bias)

    @torch.no_grad()
    def fit(self, images: Tensor) -> None:
        patches = nn.functional.unfold(images, _PATCH).transpose(1, 2).flatten(0, 1).double()
        variances, directions = torch.linalg.eigh(patches.T @ patches / len(patches))
        filters = (directions / (variances + 5e-4).sqrt()).T
        self.weight.copy_(torch.cat([filters, -filters]).view(self.weight.shape))


class Head(nn.Linear):
    """Takes each channel's greatest value. Dividing by their number makes its first answers nearly even."""

    def __init__(self, channels: int, classes: int) -> None:
        super().__init__(channels, classes, bias=False)
        nn.init.normal_(self.weight)

    def forward(self, maps: Tensor) -> Tensor:
        return super().forward(maps.amax((2, 3))) / self.in_features


class StrongNet(nn.Sequential):
    def __init__(self, input_shape: Sequence[int], num_classes: int, width: int = 64) -> None:
        channels, rows, columns = input_shape
        layers, rows, columns = resizing("strong", rows, columns)
        stem = Whitening(channels, rows)
        layers += [stem, nn.GELU()]
        channels = stem.out_channels
        blocks = (min(rows, columns) // SMALLEST_SIDE).bit_length() + 2  # three for 28 or 32 pixels, four for 64
        for filters in [width] * (blocks - 2) + [4 * width] * 2:
            layers += [_convolution(channels, filters), nn.MaxPool2d(2), _norm(filters), nn.GELU()]
            layers += [_convolution(filters, filters), _norm(filters), nn.GELU()]
            channels = filters
        super().__init__(*layers, Head(channels, num_classes))

    def fit_stem(self, images: Tensor) -> None:
        for layer in self:
            if isinstance(layer, Whitening):
                layer.fit(images)
                break
            images = layer(images)


def _convolution(channels: int, filters: int) -> nn.Conv2d:
    """Its first filters start by passing their input on unchanged."""
    layer = nn.Conv2d(channels, filters, 3, padding=1, bias=False)
    nn.init.dirac_(layer.weight[: min(channels, filters)])
    return layer


def _norm(channels: int) -> nn.BatchNorm2d:
    layer = nn.BatchNorm2d(channels, momentum=0.4)
    layer.weight.requires_grad_(False)
    return layer
