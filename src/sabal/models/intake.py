"""From packed pixels to those that one network takes. It is apart from the network so that training does it once."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from sabal.errors import SabalError

OnImages = Callable[[Tensor], Tensor]


class Intake(nn.Module):
    """From uint8 N × height × width × channels to the same, after a user's filter and any change of size."""

    down: Tensor
    across: Tensor

    def __init__(
        self, packed: Sequence[int], size: Sequence[int] | None, factors: tuple[int, int], prepare: OnImages | None
    ) -> None:
        super().__init__()
        self._prepare, self._factors = prepare, factors
        self._resizes = size is not None and list(size) != list(packed[:2])
        if size and self._resizes:
            self.register_buffer("down", _resampling(packed[0], size[0]), persistent=False)
            self.register_buffer("across", _resampling(packed[1], size[1]).T, persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        with torch.autocast(images.device.type, enabled=False):
            if self._prepare:
                images = self._prepare(images)
            if self._resizes:
                images = as_pixels(self.down @ images.permute(0, 3, 1, 2).contiguous().float() @ self.across)
            return images if self._factors == (1, 1) else self._shrunk(images)

    def _shrunk(self, images: Tensor) -> Tensor:
        rows, columns = self._factors
        sums = nn.functional.avg_pool2d(images.permute(0, 3, 1, 2).float(), self._factors) * (rows * columns)
        # Rounded as whole numbers, so that a tie falls the same way on every device and in ONNX.
        means = (sums.round().int() + rows * columns // 2) // (rows * columns)
        return means.to(torch.uint8).permute(0, 2, 3, 1).contiguous()


def as_pixels(levels: Tensor) -> Tensor:
    """From float N × channels × height × width. The nudge keeps exact halves, which are common, from being ties."""
    return (levels + 0.501).clamp(0, 255).to(torch.uint8).permute(0, 2, 3, 1).contiguous()


def on_pixels(function: OnImages, name: str) -> OnImages:
    """A user's function, which takes and gives floats from 0 to 1, as N × channels × height × width."""

    def apply(images: Tensor) -> Tensor:
        given = images.permute(0, 3, 1, 2).contiguous().float() / 255
        made = function(given)
        if not isinstance(made, Tensor) or made.shape != given.shape or not made.is_floating_point():
            found = f"{made.dtype} of {tuple(made.shape)}" if isinstance(made, Tensor) else f"a {type(made).__name__}"
            raise SabalError(f"{name} returns {found}; expected floats from 0 to 1, of shape {tuple(given.shape)}")
        return as_pixels(255 * made.to(images.device))

    return apply


def _resampling(length: int, side: int) -> Tensor:
    """Antialiased bilinear resizing of one axis as a matrix, which every device and ONNX apply alike."""
    resized = nn.functional.interpolate(torch.eye(length)[None, None], (side, length), mode="bilinear", antialias=True)
    return resized[0, 0]
