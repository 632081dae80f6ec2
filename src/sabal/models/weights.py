"""Putting saved weights into a network."""

import json
from collections.abc import Mapping
from pathlib import Path

import safetensors.torch
from torch import Tensor, nn

APART = "/"  # in the name of each tensor of a model file that is not its first network's


def starting_weights(file: Path) -> dict[str, Tensor]:
    """Of one of sabal's own model files, the first network's, without any head that sabal gave it."""
    found = {name: value for name, value in safetensors.torch.load_file(file).items() if APART not in name}
    body = {name.removeprefix("body."): value for name, value in found.items() if name.startswith("body.")}
    with safetensors.safe_open(file, "pt") as opened:
        has_readout = json.loads((opened.metadata() or {}).get("sabal", "{}")).get("head", "own") != "own"
    return body if has_readout else found


def set_weights(network: nn.Module, weights: Mapping[str, Tensor]) -> None:
    """Through the network's own state, which says what version each layer has. MNASNet loads nothing without that."""
    state = network.state_dict()
    state.clear()
    state.update(weights)
    network.load_state_dict(state)
