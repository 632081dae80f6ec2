"""Networks from timm and torchvision, which are imported only when one is used."""

import importlib
from typing import Any

from torch import Tensor, nn

from sabal.config.architectures import HUB, TORCHVISION
from sabal.errors import ConfigError, suggest
from sabal.records.networks import LibraryNetwork

CHANNELS = 3
Shape = tuple[int, int, int]  # channels, height, width


def input_channels(channels: int) -> int:
    """Grey images are repeated."""
    return CHANNELS if channels == 1 else channels


def load(model: str) -> None:
    importlib.import_module("torchvision" if model.startswith(TORCHVISION) else "timm")


def describe(model: str) -> LibraryNetwork:
    if model.startswith(TORCHVISION):
        transforms = _torchvision_weights(model).transforms()
        return LibraryNetwork(model, {}, list(transforms.mean), list(transforms.std))
    name, config = _timm_config(model)
    return LibraryNetwork(name, {}, list(config.mean), list(config.std))


def torchvision_url(model: str) -> str:
    return str(_torchvision_weights(model).url) if model.startswith(TORCHVISION) else ""


def repository(model: str) -> str:
    """On the Hugging Face hub, where timm has weights for the network."""
    if model.startswith((HUB, TORCHVISION)):
        return model.removeprefix(HUB) if model.startswith(HUB) else ""
    return _timm_config(model)[1].hf_hub_id or ""


def create(
    model: str, shape: Shape, outputs: int, arguments: dict[str, Any], weights: dict[str, Tensor] | None = None
) -> nn.Module:
    """timm fits any `weights` to the size of the images, and leaves out a head for another number of classes."""
    network: nn.Module
    if model.startswith(TORCHVISION):
        import torchvision

        name = model.removeprefix(TORCHVISION)
        if name in ("googlenet", "inception_v3"):
            # Their extra outputs are for the training of ImageNet, and their weights expect the input changed.
            arguments = {
                "aux_logits": False,
                "transform_input": shape[0] == CHANNELS,
                "init_weights": False,
            } | arguments
        elif name.startswith("vit_"):
            arguments = {"image_size": shape[1]} | arguments
        network = torchvision.models.get_model(name, num_classes=outputs, **arguments)
        if shape[0] != CHANNELS:
            _, first = first_convolution(network)
            first.in_channels = shape[0]
            first.weight = nn.Parameter(for_channels(first.weight.detach(), shape[0]))
        return network

    import timm

    name, config = _timm_config(model)
    if config.fixed_input_size:
        arguments = {"img_size": shape[1:]} | arguments
    # With these given here, a model file's arguments cannot make timm fetch or open anything.
    fixed: dict[str, Any] = {"pretrained": False, "checkpoint_path": None, "num_classes": outputs, "in_chans": shape[0]}
    if weights:
        heads = [config.classifier] if isinstance(config.classifier, str) else config.classifier or []
        sizes = [len(weights[f"{head}.weight"]) for head in heads if f"{head}.weight" in weights]
        overlay = {"state_dict": weights, "num_classes": next(iter(sizes), 0), "label_offset": 0}
        fixed |= {"pretrained": True, "pretrained_cfg_overlay": overlay}
    network = timm.create_model(name, **arguments | fixed)
    for config_of_network in ("pretrained_cfg", "default_cfg"):  # which would keep a second copy of the weights
        getattr(network, config_of_network, {}).pop("state_dict", None)
    return network


def first_convolution(network: nn.Module) -> tuple[str, nn.Conv2d]:
    return next((name, layer) for name, layer in network.named_modules() if isinstance(layer, nn.Conv2d))


def for_channels(filters: Tensor, channels: int) -> Tensor:
    """Filters for red, green and blue, repeated over any number of channels."""
    from timm.models import adapt_input_conv

    adapted: Tensor = adapt_input_conv(channels, filters)
    return adapted.contiguous()


def _torchvision_weights(model: str) -> Any:
    import torchvision

    name, names = model.removeprefix(TORCHVISION), torchvision.models.list_models(torchvision.models)
    if name not in names:
        raise ConfigError("model", message=f'torchvision has no classifier "{name}"; {suggest(name, names)}')
    return torchvision.models.get_model_weights(name).DEFAULT


def _timm_config(model: str) -> tuple[str, Any]:
    """The name that an old one now stands for, and what timm knows of its weights."""
    import timm

    name = timm.models.get_deprecated_models().get(model) or model
    if not timm.is_model(name):
        raise ConfigError("model", message=f'unknown model "{model}"; {suggest(model, timm.list_models())}')
    try:
        return name, timm.get_pretrained_cfg(name) or timm.models.PretrainedCfg()
    except RuntimeError:
        tagged = timm.list_pretrained(f"{name.partition('.')[0]}.*")
        raise ConfigError("model", message=f'timm has no weights "{model}"; {suggest(model, tagged)}') from None
