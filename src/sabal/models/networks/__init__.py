"""Making any network by its name: a built-in one, a library's or a user's."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from torch import nn

from sabal.config.architectures import ARCHITECTURES, TORCHVISION, is_from_library, seen_size
from sabal.config.settings import Settings, is_own
from sabal.errors import SabalError
from sabal.models.networks import library, users_code
from sabal.models.networks.contract import FAILURES, cannot_be_built, check_contract
from sabal.models.networks.fast import FastNet
from sabal.models.networks.pretrained import load_into, loaded_by_timm
from sabal.models.networks.readout import Readout, can_be_read
from sabal.models.networks.strong import StrongNet
from sabal.models.networks.tutorial import TutorialNet
from sabal.records.networks import LibraryNetwork


@dataclass(frozen=True)
class Blueprint:
    """All that builds a network, with nothing left to look up."""

    model: str
    arguments: dict[str, Any]
    shape: library.Shape
    outputs: int
    code: dict[str, str]  # the source of a user's own
    head: str = "own"


def build_network(
    model: str, input_shape: Sequence[int], num_classes: int, code: dict[str, str] | None = None, **model_args: Any
) -> nn.Module:
    """A network from float N × channels × height × width to N × num_classes logits. skorch can call this."""
    channels, height, width = input_shape
    return network_of(Blueprint(model, model_args, (channels, height, width), num_classes, code or {}))


def network_of(plan: Blueprint, weights: Path | None = None) -> nn.Module:
    model, shape = plan.model, plan.shape
    network: nn.Module
    if model in ARCHITECTURES:
        architecture = {"fast": FastNet, "strong": StrongNet}.get(model, TutorialNet)
        network = architecture(shape, plan.outputs, **ARCHITECTURES[model].model_dump() | plan.arguments)
    elif is_own(model):
        offered = {"num_classes": plan.outputs, "input_shape": shape, "in_channels": shape[0]}
        network = users_code.construct(model, plan.code, offered, plan.arguments, "model")
        if not isinstance(network, nn.Module):
            raise SabalError(f"{model} gives a {type(network).__name__}; expected a torch.nn.Module")
    else:
        try:
            network = _from_library(plan, None if model.startswith(TORCHVISION) else weights)
        except FAILURES as error:
            raise cannot_be_built(model, shape, error) from None
    if model not in ARCHITECTURES:
        check_contract(network, model, shape, plan.outputs)
    if weights and (model.startswith(TORCHVISION) or not is_from_library(model)):
        load_into(network, model, weights)
    return network


def _from_library(plan: Blueprint, weights: Path | None) -> nn.Module:
    def create(shape: library.Shape, outputs: int) -> nn.Module:
        build = partial(library.create, plan.model, shape, outputs, plan.arguments)
        return loaded_by_timm(build, plan.model, weights) if weights else build(None)

    if plan.head != "own" and not plan.model.startswith(TORCHVISION):
        all_depths = plan.head == "depths"
        body = create((library.CHANNELS, *plan.shape[1:]) if all_depths else plan.shape, 0)
        if can_be_read(body):
            return Readout(body, plan.shape, plan.outputs, all_depths)
    return create(plan.shape, plan.outputs)


def blueprint_for(
    settings: Settings, found: LibraryNetwork | None, shape: Sequence[int], outputs: int, code: dict[str, str]
) -> Blueprint:
    """For packed images of height × width × channels."""
    model, arguments = found.architecture if found else settings.model, settings.model_args
    height, width = seen_size(model, settings.size, shape)
    channels = library.input_channels(shape[2]) if found else shape[2]
    arguments = found.arguments | arguments if found else arguments
    return Blueprint(model, arguments, (channels, height, width), outputs, code, settings.head)
