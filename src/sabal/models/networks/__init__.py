"""Making any network by its name: a built-in one, a library's or a user's."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from torch import nn

from sabal.config.architectures import ARCHITECTURES, TORCHVISION, shrink_factors
from sabal.config.settings import Settings, is_own
from sabal.errors import SabalError
from sabal.models.networks import library, users_code
from sabal.models.networks.contract import FAILURES, cannot_be_built, check_contract
from sabal.models.networks.fast import FastNet
from sabal.models.networks.pretrained import load_into, loaded_by_timm
from sabal.models.networks.strong import StrongNet
from sabal.models.networks.tutorial import TutorialNet
from sabal.records.networks import LibraryNetwork


def build_network(
    model: str, input_shape: Sequence[int], num_classes: int, code: dict[str, str] | None = None, **model_args: Any
) -> nn.Module:
    """A network from float N × channels × height × width to N × num_classes logits. skorch can call this."""
    channels, height, width = input_shape
    shape = (channels, height, width)
    if model in ARCHITECTURES:
        architecture = {"fast": FastNet, "strong": StrongNet}.get(model, TutorialNet)
        built_in: nn.Module = architecture(shape, num_classes, **ARCHITECTURES[model].model_dump() | model_args)
        return built_in
    if is_own(model):
        offered = {"num_classes": num_classes, "input_shape": shape, "in_channels": channels}
        network = users_code.construct(model, code or {}, offered, model_args, "model")
        if not isinstance(network, nn.Module):
            raise SabalError(f"{model} gives a {type(network).__name__}; expected a torch.nn.Module")
    else:
        try:
            network = library.create(model, shape, num_classes, model_args)
        except FAILURES as error:
            raise cannot_be_built(model, shape, error) from None
    check_contract(network, model, shape, num_classes)
    return network


def architecture_of(settings: Settings, found: LibraryNetwork | None) -> tuple[str, dict[str, Any]]:
    """The name and the arguments that build a run's network, with nothing left to look up."""
    return (
        (found.architecture, found.arguments | settings.model_args) if found else (settings.model, settings.model_args)
    )


def starting_network(
    settings: Settings,
    found: LibraryNetwork | None,
    shape: library.Shape,
    outputs: int,
    code: dict[str, str],
    weights: Path | None,
) -> nn.Module:
    """For images of `shape`, before any are averaged down."""
    model, arguments = architecture_of(settings, found)
    down, across = shrink_factors(model, *shape[1:])
    shape = (shape[0], shape[1] // down, shape[2] // across)
    if weights and found and not model.startswith(TORCHVISION):
        try:
            network = loaded_by_timm(partial(library.create, model, shape, outputs, arguments), model, weights)
        except FAILURES as error:
            raise cannot_be_built(model, shape, error) from None
        check_contract(network, model, shape, outputs)
        return network
    network = build_network(model, shape, outputs, code, **arguments)
    if weights:
        load_into(network, model, weights)
    return network
