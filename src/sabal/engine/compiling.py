"""torch.compile, for the sizes of batch that have been checked."""

import os
from pathlib import Path

import torch
from torch import Tensor, nn

_last_compiled: list[object] = []


class Compiled(nn.Module):
    """Any other size, such as an epoch's last batch, would cost a compilation of its own, and runs as it is."""

    def __init__(self, network: nn.Module, shapes: list[torch.Size], precision: str, kernels: Path) -> None:
        super().__init__()
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(kernels.absolute())
        os.environ["TRITON_CACHE_DIR"] = str(kernels.absolute() / "triton")
        # The seeds of one experiment share their kernels. After a few unlike runs torch would stop compiling.
        if (kind := [type(network), repr(network), shapes, precision]) != _last_compiled:
            torch.compiler.reset()
            _last_compiled[:] = kind
        self.network, self._shapes = network, shapes
        # With torch's own random numbers, dropout drops the same values as in a plain step.
        self._compiled = torch.compile(_call, dynamic=False, options={"fallback_random": True})

    def forward(self, images: Tensor) -> Tensor:
        return self._compiled(self.network, images) if images.shape in self._shapes else _call(self.network, images)


def _call(network: nn.Module, images: Tensor) -> Tensor:
    outputs: Tensor = network(images)
    return outputs
