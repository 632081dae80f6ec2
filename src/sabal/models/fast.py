"""The network of the `fast` recipe, shaped by what is cheap on a processor."""

import math
from collections.abc import Sequence

from torch import nn

_SMALLEST_SIDE = 28
_LARGEST_AREA = 64 * 64


class FastNet(nn.Sequential):
    def __init__(self, input_shape: Sequence[int], num_classes: int, width: int = 16) -> None:
        channels, rows, columns = input_shape
        layers: list[nn.Module] = []
        shrink = shrink_factors(rows, columns)
        if max(shrink) > 1:
            layers.append(nn.AvgPool2d(shrink))
            rows, columns = rows // shrink[0], columns // shrink[1]
        if min(rows, columns) < _SMALLEST_SIDE:
            rows, columns = max(rows, _SMALLEST_SIDE), max(columns, _SMALLEST_SIDE)
            layers.append(nn.Upsample((rows, columns), mode="bilinear"))

        filters, pool = width, 3
        while min(rows, columns) > 5:  # two blocks for 28 or 32 pixels, three for 64
            # Pooling comes first, which leaves batch norm and the activation a fraction of the work.
            layers += [nn.Conv2d(channels, filters, 3, bias=False), nn.MaxPool2d(pool, ceil_mode=True)]
            layers += [nn.BatchNorm2d(filters), nn.SiLU()]
            rows, columns = math.ceil((rows - 2) / pool), math.ceil((columns - 2) / pool)
            channels, filters, pool = filters, 2 * filters, 2

        hidden = max(8 * width, min(512, 2 * num_classes))
        layers += [nn.Flatten(), nn.Linear(channels * rows * columns, hidden, bias=False)]
        layers += [nn.BatchNorm1d(hidden), nn.SiLU()]
        head = nn.Linear(hidden, num_classes)
        nn.init.zeros_(head.weight)
        nn.init.zeros_(head.bias)
        super().__init__(*layers, head)


def shrink_factors(rows: int, columns: int) -> tuple[int, int]:
    """How many pixels to average along each side, for an area of about 64×64 at most and no side under 28."""
    factor = math.ceil(math.sqrt(rows * columns / _LARGEST_AREA))
    return max(1, min(factor, rows // _SMALLEST_SIDE)), max(1, min(factor, columns // _SMALLEST_SIDE))
