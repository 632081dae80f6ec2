"""Networks from timm and torchvision, which are imported only when one is used."""

from typing import Any

from torch import nn

from sabal.errors import ConfigError, suggest

_TORCHVISION = "torchvision/"


def torchvision_name(model: str) -> str | None:
    return model.removeprefix(_TORCHVISION) if model.startswith(_TORCHVISION) else None


def describe(model: str) -> dict[str, Any]:
    """The `mean` and `std` of the network's input, where its weights are, and whether its size is `fixed`."""
    if name := torchvision_name(model):
        import torchvision

        if name not in (names := torchvision.models.list_models(torchvision.models)):
            raise ConfigError("model", message=f'torchvision has no classifier "{name}"; {suggest(name, names)}')
        weights = torchvision.models.get_model_weights(name).DEFAULT
        return {"mean": weights.transforms().mean, "std": weights.transforms().std, "url": weights.url, "fixed": False}

    import timm

    if not timm.is_model(model):
        raise ConfigError("model", message=f'unknown model "{model}"; {suggest(model, timm.list_models())}')
    try:
        config = timm.get_pretrained_cfg(model) or timm.models.PretrainedCfg()
    except RuntimeError:
        tagged = timm.list_pretrained(f"{model.partition('.')[0]}.*")
        raise ConfigError("model", message=f'timm has no weights "{model}"; {suggest(model, tagged)}') from None
    return {"mean": config.mean, "std": config.std, "repository": config.hf_hub_id, "fixed": config.fixed_input_size}


def create(model: str, input_shape: tuple[int, int, int], outputs: int, arguments: dict[str, Any]) -> nn.Module:
    network: nn.Module
    if name := torchvision_name(model):
        import torchvision

        # Their extra outputs are for the training of ImageNet, and their weights expect the input changed.
        plain = {"aux_logits": False, "transform_input": True, "init_weights": False}
        arguments = (plain if name in ("googlenet", "inception_v3") else {}) | arguments
        network = torchvision.models.get_model(name, num_classes=outputs, **arguments)
        return network

    import timm

    if describe(model)["fixed"]:
        arguments = {"img_size": input_shape[1:]} | arguments
    # With these given here, a model file's arguments cannot make timm fetch or open anything.
    fixed: dict[str, Any] = {
        "pretrained": False,
        "checkpoint_path": None,
        "num_classes": outputs,
        "in_chans": input_shape[0],
    }
    network = timm.create_model(model, **arguments | fixed)
    return network
