"""A new head for a timm network, which reads more of it than its own head would."""

import torch
from torch import Tensor, nn

from sabal.errors import SabalError
from sabal.models.networks.library import CHANNELS, Shape

_MOST_DEPTHS = 4


class Readout(nn.Module):
    """A linear layer on each feature's mean and maximum over the image. A small spot shows in the maximum.

    `body` has no head. `all_depths` is for one that stays frozen: several of its layers are read, the spread is taken
    for the maximum, and images of other than three channels go through it three channels at a time.
    """

    def __init__(self, body: nn.Module, shape: Shape, outputs: int, all_depths: bool) -> None:
        super().__init__()
        self.body, self._in_threes = body, all_depths and shape[0] != CHANNELS
        self._pooled = _with_spread if all_depths else _with_maximum
        layers = len(body.feature_info)  # type: ignore[arg-type]
        # Of a transformer's many blocks, every second one from the top; of a convolutional network, each stage.
        step = max(1, layers // 6)
        self._depths = list(range(layers - 1, -1, -step))[: _MOST_DEPTHS if all_depths else 1][::-1]
        with torch.no_grad():
            width = self.eval().features(torch.zeros(1, *shape)).shape[1]
        self.train()
        self.head = nn.Linear(width, outputs)
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)

    def forward(self, images: Tensor) -> Tensor:
        outputs: Tensor = self.head(self.features(images))
        return outputs

    def features(self, images: Tensor) -> Tensor:
        if not self._in_threes:
            return self._features(images)
        channels = images.shape[1]
        threes = [[min(start + place, channels - 1) for place in range(3)] for start in range(0, channels, 3)]
        return torch.cat([self._features(images[:, three]) for three in threes], 1)

    def _features(self, images: Tensor) -> Tensor:
        read, options = self.body.forward_intermediates, {"norm": True, "intermediates_only": True}
        if is_plain_transformer(self.body):
            found = read(images, self._depths, return_prefix_tokens=True, output_fmt="NLC", **options)  # type: ignore[operator]
            return torch.cat([self._pooled(patches, prefix) for patches, prefix in found], 1)
        maps = read(images, self._depths, **options)  # type: ignore[operator]
        return torch.cat([self._pooled(each.flatten(2).transpose(1, 2), None) for each in maps], 1)


class TopBlocks(nn.Module):
    """The top of a transformer with its head, which are the network's own layers and not copies."""

    def __init__(self, network: nn.Module, count: int) -> None:
        super().__init__()
        require_top_blocks(network, count)
        assert isinstance(network, Readout)
        blocks = network.body.get_submodule("blocks")
        self.blocks = nn.Sequential(*list(blocks.children())[-count:])
        self.norm, self.head = network.body.get_submodule("norm"), network.head
        self._prefix = int(network.body.num_prefix_tokens)  # type: ignore[arg-type]

    def forward(self, tokens: Tensor) -> Tensor:
        tokens = self.norm(self.blocks(tokens.float()))
        outputs: Tensor = self.head(_with_maximum(tokens[:, self._prefix :], tokens[:, : self._prefix]))
        return outputs


def tokens_below(network: nn.Module, count: int, images: Tensor) -> Tensor:
    """What the top `count` blocks are given."""
    body = network.get_submodule("body")
    options = {"return_prefix_tokens": True, "output_fmt": "NLC", "intermediates_only": True, "stop_early": True}
    [(patches, prefix)] = body.forward_intermediates(images, [-count - 1], **options)  # type: ignore[operator]
    return torch.cat([prefix, patches], 1)


def require_top_blocks(network: nn.Module, count: int) -> None:
    if not (isinstance(network, Readout) and is_plain_transformer(network.body)):
        raise SabalError("top_blocks needs one of timm's plain vision transformers, whose names start with vit_")
    if count >= (blocks := len(list(network.body.get_submodule("blocks").children()))):
        raise SabalError(f"the network has {blocks} blocks; to train them all, remove top_blocks")


def can_be_read(body: nn.Module) -> bool:
    return hasattr(body, "forward_intermediates") and hasattr(body, "feature_info")


def is_plain_transformer(body: nn.Module) -> bool:
    return type(body).__name__ == "VisionTransformer" and bool(body.num_prefix_tokens)


def _with_maximum(patches: Tensor, prefix: Tensor | None) -> Tensor:
    return _joined(patches, prefix, patches.amax(1))


def _with_spread(patches: Tensor, prefix: Tensor | None) -> Tensor:
    return _joined(patches, prefix, (patches.float().var(1, correction=0) + 1e-6).sqrt())


def _joined(patches: Tensor, prefix: Tensor | None, more: Tensor) -> Tensor:
    """`patches` are N × places × features. Of a transformer's other tokens, the first is its summary of the image."""
    summary = [] if prefix is None else [prefix[:, 0].float()]
    return torch.cat([*summary, patches.float().mean(1), more.float()], 1)
