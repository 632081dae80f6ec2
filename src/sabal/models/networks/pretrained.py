"""A network with starting weights: all of them but a head for another number of classes."""

from collections import OrderedDict
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor, nn

from sabal.config.architectures import TORCHVISION
from sabal.errors import SabalError
from sabal.models.networks import library
from sabal.models.weights import set_weights, starting_weights

Weights = dict[str, Tensor]


def loaded_by_timm(build: Callable[[Weights | None], nn.Module], model: str, file: Path) -> nn.Module:
    """timm passes over a weight that the file lacks. Such a one is still as it would be without the file."""
    found, before = starting_weights(file), torch.get_rng_state()
    try:
        network = build(dict(found))
    except (RuntimeError, KeyError) as error:
        build(None)  # raises if the fault is not the weights'
        lines = str(error).strip().splitlines()
        raise SabalError(f"the weights do not fit {model} at this image size: {lines[-1].strip()[:300]}") from None
    own = dict(network.named_parameters())
    if absent := sorted(own.keys() - found.keys() - _head_names(network, network.state_dict()), key=list(own).index):
        with torch.random.fork_rng([]):
            torch.set_rng_state(before)
            untouched = dict(build(None).named_parameters())
        _refuse(model, [f"{name} is missing" for name in absent if torch.equal(own[name], untouched[name])])
    return network


def load_into(network: nn.Module, model: str, file: Path) -> None:
    found, own = starting_weights(file), network.state_dict()
    positions = "encoder.pos_embedding"
    if model.startswith(f"{TORCHVISION}vit_") and positions in found and found[positions].shape != own[positions].shape:
        from torchvision.models.vision_transformer import interpolate_embeddings

        found = interpolate_embeddings(network.image_size, network.patch_size, OrderedDict(found))
    if model.startswith(TORCHVISION):
        name, first = library.first_convolution(network)
        filters = found.get(f"{name}.weight")
        if filters is not None and filters.shape[1] == library.CHANNELS != first.in_channels:
            found[f"{name}.weight"] = library.for_channels(filters, first.in_channels)
    head = _head_names(network, own)
    unfit = [name for name, value in own.items() if name not in found or found[name].shape != value.shape]
    problems = [
        f"{name} is {tuple(found[name].shape)} there, not {tuple(own[name].shape)}"
        if name in found
        else f"{name} is missing"
        for name in unfit
        if name not in head and not name.endswith("num_batches_tracked")
    ]
    _refuse(model, problems)
    kept = set(unfit) | (head if head & set(unfit) else set())
    set_weights(network, own | {name: found[name] for name in own if name not in kept})


def _refuse(model: str, problems: list[str]) -> None:
    if problems:
        raise SabalError(f"the weights do not fit {model} at this image size: {problems[0]} ({len(problems)} in all)")


def _head_names(network: nn.Module, weights: Weights) -> set[str]:
    """timm names its heads. In any other network it is the last layer that has a matrix."""
    layers = getattr(network, "pretrained_cfg", {}).get("classifier")
    layers = layers or [name for name, value in weights.items() if value.ndim > 1][-1].rpartition(".")[0]
    return {name for name in weights if name.rpartition(".")[0] in ([layers] if isinstance(layers, str) else layers)}
