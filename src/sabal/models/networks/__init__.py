"""Making any network by its name, and checking that it fits the images and the classes."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from sabal.errors import SabalError
from sabal.models.networks import library, users_code
from sabal.models.networks.fast import FastNet
from sabal.models.networks.strong import StrongNet
from sabal.models.networks.tutorial import TutorialNet
from sabal.config.architectures import ARCHITECTURES
from sabal.config.settings import is_own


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
        network = library.create(model, shape, num_classes, model_args)
    _try(network, model, shape, num_classes)
    return network


@torch.no_grad()
def _try(network: nn.Module, model: str, shape: tuple[int, int, int], outputs: int) -> None:
    """This also gives lazy layers their sizes."""
    batch = torch.linspace(-1, 1, 2 * shape[0] * shape[1] * shape[2]).view(2, *shape)
    given = f"for images of {' × '.join(map(str, shape))} (channels × height × width), in a batch of 2"
    try:
        result, again, alone = network.eval()(batch), network(batch), network(batch[:1])
    except (RuntimeError, AssertionError, ValueError, IndexError) as error:
        raise SabalError(
            f"{model} fails {given}: {error}\nSet the dataset's size to what the network expects, or size your "
            "layers from the argument input_shape."
        ) from None
    network.train()
    if not isinstance(result, Tensor) or result.shape != (2, outputs):
        found = f"shape {tuple(result.shape)}" if isinstance(result, Tensor) else f"a {type(result).__name__}"
        raise SabalError(
            f"{model} returns {found} {given}; expected shape (2, {outputs}). Size its last layer from the argument "
            "num_classes. A single output for two classes needs loss: binary."
        )
    if alone.shape != (1, outputs):
        raise SabalError(f"{model} returns shape {tuple(alone.shape)} for a batch of 1; give squeeze() a dimension")
    if not torch.allclose(result, again, atol=1e-6, equal_nan=True):
        raise SabalError(
            f"{model} gives random answers in evaluation mode. With F.dropout, pass training=self.training."
        )
    last = [*network.modules()][-1]
    is_distribution = outputs > 1 and result.min() >= 0 and torch.allclose(result.sum(1), torch.ones(2), atol=1e-5)
    if is_distribution or (isinstance(last, nn.Sigmoid) and isinstance(network, nn.Sequential)):
        raise SabalError(f"{model} returns probabilities; remove its last softmax or sigmoid, which the loss applies")
