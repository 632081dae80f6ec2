"""Checking that a network from a library or a user fits the images and the classes."""

import torch
from torch import Tensor, nn

from sabal.config.settings import is_own
from sabal.errors import SabalError

FAILURES = (RuntimeError, AssertionError, ValueError, IndexError)  # how networks refuse a size


class WrongSize(SabalError):
    """The network cannot take images of this size."""


@torch.no_grad()
def check_contract(network: nn.Module, model: str, shape: tuple[int, int, int], outputs: int) -> None:
    """This also gives lazy layers their sizes."""
    batch = torch.linspace(-1, 1, 2 * shape[0] * shape[1] * shape[2]).view(2, *shape)
    given = f"for images of {' × '.join(map(str, shape))} (channels × height × width), in a batch of 2"
    try:
        result, again, alone = network.eval()(batch), network(batch), network(batch[:1])
    except FAILURES as error:
        raise WrongSize(f"{model} fails {given}: {error}\n{_advice(model)}") from None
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


@torch.no_grad()
def try_smaller(network: nn.Module, model: str, shape: tuple[int, int, int], share: float) -> None:
    try:
        network.eval()(torch.zeros(2, shape[0], *(max(1, round(share * side)) for side in shape[1:])))
    except FAILURES as error:
        raise WrongSize(f"{model} fails on the smaller images of start_size: {error}\nSet start_size: 1.") from None


def cannot_be_built(model: str, shape: tuple[int, int, int], error: Exception) -> WrongSize:
    return WrongSize(f"{model} cannot be built for images of {shape[1]}×{shape[2]} pixels: {error}\n{_advice(model)}")


def _advice(model: str) -> str:
    if is_own(model):
        return "Set the dataset's size to what the network expects, or size your layers from the argument input_shape."
    return "Set the dataset's size to one that the network takes. Its own is usually 224, or is in its name."
