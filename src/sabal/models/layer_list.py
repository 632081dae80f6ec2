"""A network's layers, in the order in which an image passes through them."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from sabal.models.classifier import Classifier
from sabal.records.evaluations import Layer


@torch.inference_mode()
def list_layers(classifier: Classifier) -> list[Layer]:
    layers = []

    def note(name: str, layer: nn.Module, _inputs: Any, output: Any) -> None:
        shape = list(output.shape[1:]) if isinstance(output, Tensor) else []
        parameters = sum(parameter.numel() for parameter in layer.parameters(recurse=False))
        layers.append(Layer(name, type(layer).__name__, shape, parameters))

    hooks = [
        layer.register_forward_hook(partial(note, name))
        for name, layer in classifier.network.named_modules()
        if not list(layer.children()) or list(layer.parameters(recurse=False))
    ]
    image = torch.zeros(1, *classifier.spec.shape, dtype=torch.uint8, device=classifier.scaling.mean.device)
    classifier.network(classifier.scaling(classifier.intake(image)))
    for hook in hooks:
        hook.remove()
    return layers
