"""Loading starting weights into a network."""

from pathlib import Path

import safetensors
import safetensors.torch
from torch import Tensor, nn

from sabal.errors import SabalError


def load_starting_weights(network: nn.Module, model: str, file: Path) -> None:
    """All of them but the head's, which stays as it is if the file's is for another number of classes."""
    if not file.exists():
        raise SabalError(f"{file} is missing, perhaps after a purge; run again to restore it")
    found, own = safetensors.torch.load_file(file), network.state_dict()
    if "pos_embed" in found and "pos_embed" in own and found["pos_embed"].shape != own["pos_embed"].shape:
        found["pos_embed"] = _resized_positions(found["pos_embed"], own["pos_embed"], network)
    head = _head_names(network, own)
    unfit = [name for name, value in own.items() if name not in found or found[name].shape != value.shape]
    if wrong := [name for name in unfit if name not in head and not name.endswith("num_batches_tracked")]:
        name = wrong[0]
        problem = (
            f"is {tuple(found[name].shape)} there, not {tuple(own[name].shape)}" if name in found else "is missing"
        )
        raise SabalError(f"the weights do not fit {model} at this image size: {name} {problem} ({len(wrong)} in all)")
    kept = set(unfit) | (head if head & set(unfit) else set())
    network.load_state_dict(own | {name: found[name] for name in own if name not in kept})


def _head_names(network: nn.Module, weights: dict[str, Tensor]) -> set[str]:
    """timm names its heads. In any other network it is the last layer that has a matrix."""
    layers = getattr(network, "pretrained_cfg", {}).get("classifier")
    layers = layers or [name for name, value in weights.items() if value.ndim > 1][-1].rpartition(".")[0]
    return {name for name in weights if name.rpartition(".")[0] in ([layers] if isinstance(layers, str) else layers)}


def _resized_positions(found: Tensor, wanted: Tensor, network: nn.Module) -> Tensor:
    """A vision transformer's, for another number of patches."""
    from timm.layers.pos_embed import resample_abs_pos_embed

    grid = getattr(getattr(network, "patch_embed", None), "grid_size", None)
    if grid is None or found.ndim != 3 or found.shape[2] != wanted.shape[2]:
        return found
    resized: Tensor = resample_abs_pos_embed(found, list(grid), num_prefix_tokens=wanted.shape[1] - grid[0] * grid[1])
    return resized
