"""Learning rates that differ between a network's layers."""

from collections import defaultdict

from torch import nn

from sabal.config.settings import Settings

_PARTS = 12  # as many as a usual transformer has blocks


def by_rate(parameters: list[nn.Parameter], settings: Settings) -> dict[float, list[nn.Parameter]]:
    """`parameters` run from the input to the head, which starts at the last matrix.

    Below the head the network is cut into parts with equally many matrices. The top part learns at `lr`, and each
    other at `layer_decay` times the rate of the one above.
    """
    matrices = sum(parameter.ndim > 1 for parameter in parameters)
    groups, passed = defaultdict(list), 0
    for parameter in parameters:
        passed += parameter.ndim > 1
        if passed == matrices:
            rate = settings.head_lr or settings.lr
        else:
            rate = settings.lr * settings.layer_decay ** (
                max(0, matrices - 1 - max(1, passed)) * _PARTS // max(1, matrices - 1)
            )
        groups[rate].append(parameter)
    return groups
