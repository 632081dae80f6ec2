"""Training only a network's last layer, on features that are computed once."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from sabal.data.packed import Dataset, Rows
from sabal.errors import SabalError
from sabal.models.classifier import Classifier
from sabal.problems.objectives.objective import Objective
from sabal.training.frozen import FrozenPass, View
from sabal.training.ridge import Examples, solve

_ROWS_FOR_STATISTICS = 10_000


class Probe(nn.Module):
    """A linear layer on standardised features, so that one learning rate or penalty suits every network."""

    mean: Tensor
    std: Tensor

    def __init__(self, outputs: int, features: NDArray[np.floating], places: Rows) -> None:
        """`places` are those of the training images in `features`."""
        super().__init__()
        self._features, self._places = features, places
        self.linear = nn.Linear(features.shape[1], outputs)
        nn.init.zeros_(self.linear.weight)
        nn.init.zeros_(self.linear.bias)
        sample = torch.from_numpy(features[places[:: -(-len(places) // _ROWS_FOR_STATISTICS)]])
        std = sample.std(0, correction=0)
        self.register_buffer("mean", sample.mean(0))
        self.register_buffer("std", std + 0.1 * std.mean() + 1e-6)  # so that a nearly dead feature stays small

    def forward(self, features: Tensor) -> Tensor:
        with torch.autocast(features.device.type, enabled=False):
            outputs: Tensor = self.linear((features - self.mean) / self.std)
        return outputs

    @torch.no_grad()
    def solve(self, objective: Objective, data: Dataset, rows: Rows, class_weights: Tensor | None) -> None:
        """On the CPU, where double precision is as quick on every machine."""
        labels = objective.to_learn(data.labels[rows], data.record.units)
        examples = Examples(
            lambda positions: (
                (torch.from_numpy(self._features[self._places[positions.numpy()]]) - self.mean) / self.std
            ),
            objective.as_numbers(labels, self.linear.out_features),
            torch.ones(len(rows)) if class_weights is None else objective.weight_of_each(class_weights, labels),
            data.units[rows],
            data.problem.strata(data.labels[rows]),
        )

        def loss(outputs: Tensor, positions: Tensor) -> Tensor:
            return (objective.losses(outputs, labels[positions]) * examples.weights[positions]).mean()

        weight, bias = solve(examples, loss)
        self.linear.weight.copy_(weight)
        self.linear.bias.copy_(bias)

    @torch.no_grad()
    def install(self, classifier: Classifier) -> None:
        """Makes the network's own last layer compute what this does."""
        head = _head(classifier)
        head.weight.copy_(self.linear.weight / self.std)
        head.bias.copy_(self.linear.bias - head.weight @ self.mean)


def features_of(frozen: FrozenPass, rows: Rows) -> NDArray[np.floating]:
    """The last layer's input for each of the rows."""
    network, head = frozen.classifier.network, _head(frozen.classifier)

    def features(inputs: Tensor) -> Tensor:
        seen: list[Tensor] = []
        with head.register_forward_pre_hook(lambda _, given: seen.append(given[0])):
            outputs = network(inputs)
        if len(seen) != 1 or not torch.allclose(outputs, head(seen[0]), rtol=0, atol=0, equal_nan=True):
            raise SabalError(_no_head(frozen.classifier))
        return seen[0]

    tensors = network.state_dict(keep_vars=True).values()
    body = [tensor for tensor in tensors if tensor is not head.weight and tensor is not head.bias]
    return frozen.values(features, body, [View(rows)], "float32")


def _head(classifier: Classifier) -> nn.Linear:
    linear = [layer for layer in classifier.network.modules() if isinstance(layer, nn.Linear)]
    heads = [layer for layer in linear if layer.out_features == classifier.spec.outputs and layer.bias is not None]
    if not heads:
        raise SabalError(_no_head(classifier))
    return heads[-1]


def _no_head(classifier: Classifier) -> str:
    return f"{classifier.spec.model} does not end in one nn.Linear with a bias, which a probe trains; use finetune"
