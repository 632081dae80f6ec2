"""The network of the `fast` recipe, shaped by what is cheap on a processor."""

import math
from collections.abc import Sequence

from torch import nn

from sabal.models.networks.layers import Flatten, resizing


class FastNet(nn.Sequential):
    def __init__(self, input_shape: Sequence[int], num_classes: int, width: int = 16) -> None:
        channels, rows, columns = input_shape
        layers, rows, columns = resizing("fast", rows, columns)

        filters, pool = width, 3
        while min(rows, columns) > 5:  # two blocks for 28 or 32 pixels, three for 64
            # Pooling comes first, which leaves batch norm and the activation a fraction of the work.
            layers += [nn.Conv2d(channels, filters, 3, bias=False), nn.MaxPool2d(pool, ceil_mode=True)]
            layers += [nn.BatchNorm2d(filters), nn.SiLU()]
            rows, columns = math.ceil((rows - 2) / pool), math.ceil((columns - 2) / pool)
            channels, filters, pool = filters, 2 * filters, 2

        hidden = max(8 * width, min(512, 2 * num_classes))
        layers += [Flatten(), nn.Linear(channels * rows * columns, hidden, bias=False)]
        layers += [nn.BatchNorm1d(hidden), nn.SiLU()]
        head = nn.Linear(hidden, num_classes)
        nn.init.zeros_(head.weight)
        nn.init.zeros_(head.bias)
        super().__init__(*layers, head)
