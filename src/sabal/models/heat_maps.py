"""Which parts of an image led a model to a mistake."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from sabal.models.inference import Inference

_PIXELS_AT_ONCE = 1 << 20
STEPS = 8  # a side is cut into this many parts, and a patch covers two
FEWER_STEPS = 5  # for a third of the work


@torch.inference_mode()
def heat_map(
    inference: Inference, image: NDArray[np.uint8], contrast: NDArray[np.float32], steps: int = STEPS
) -> NDArray[np.float64]:
    """For each part of the image, from 0 to 1, how much covering it takes from the outputs, weighted by `contrast`.

    This is occlusion (Zeiler and Fergus, 2014), which needs to know nothing about a network's layers.
    """
    model = inference.model
    pixels = torch.tensor(image[None], device=inference.engine.device)
    weights = torch.tensor(contrast, device=pixels.device)
    cover = pixels.float().mean((1, 2), keepdim=True).to(torch.uint8)
    parts = torch.arange(steps, device=pixels.device)
    part_at = [torch.arange(side, device=pixels.device) * steps // side for side in pixels.shape[1:3]]

    def lead(images: Tensor) -> Tensor:
        each = (member.network(member.scaling(member.intake(images))) for member in model.members)
        evidence = [model.objective.class_scores(outputs).float() @ weights for outputs in each]
        return torch.stack([share * own for share, own in zip(model.shares, evidence, strict=True)]).sum(0)

    corners = torch.cartesian_prod(parts[:-1], parts[:-1]).split(max(1, _PIXELS_AT_ONCE // pixels[0, ..., 0].numel()))
    covered = torch.cat([lead(torch.where(_patches(some, *part_at)[..., None], cover, pixels)) for some in corners])
    patches = _patches(torch.cat(corners), parts, parts).double()
    heat = ((lead(pixels) - covered)[:, None, None] * patches).sum(0) / patches.sum(0)
    return np.asarray((heat.clamp(min=0) / heat.max().clamp(min=1e-9)).nan_to_num().cpu().numpy().round(2))


def _patches(corners: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    """A mask for each corner, given the part in which each row and each column lies."""
    down, across = rows - corners[:, :1], columns - corners[:, 1:]
    return ((down >= 0) & (down < 2))[:, :, None] & ((across >= 0) & (across < 2))[:, None, :]
