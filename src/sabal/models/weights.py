"""Putting saved weights into a network."""

from collections.abc import Mapping

from torch import Tensor, nn


def set_weights(network: nn.Module, weights: Mapping[str, Tensor]) -> None:
    """Through the network's own state, which says what version each layer has. MNASNet loads nothing without that."""
    state = network.state_dict()
    state.clear()
    state.update(weights)
    network.load_state_dict(state)
