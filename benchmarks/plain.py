"""The tutorial recipes as a learner writes them, with nothing from sabal: the peer in benchmarks and tests."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn


@dataclass(frozen=True)
class Plain:
    layers: Callable[[], list[nn.Module]]
    batch_size: int
    epochs: int
    symmetric: bool = False  # input from -1 to 1 instead of 0 to 1
    criterion: Callable[[Tensor, Tensor], Tensor] = nn.functional.cross_entropy
    optimizer: Callable[..., torch.optim.Optimizer] = torch.optim.Adam  # its default rate is 0.001


def dense(*sizes: int) -> list[nn.Module]:
    layers: list[nn.Module] = [nn.Flatten()]
    for index in range(len(sizes) - 1):
        layers += [nn.Linear(sizes[index], sizes[index + 1]), nn.ReLU()]
    return layers[:-1]


def workshop_layers() -> list[nn.Module]:
    return [nn.Conv2d(1, 32, 3), nn.ReLU(), *dense(21632, 128, 10)]


def two_convolutions() -> list[nn.Module]:
    return [nn.Conv2d(1, 16, 3), nn.ReLU(), nn.Conv2d(16, 32, 3), nn.ReLU(), *dense(18432, 128, 10)]


def lenet_layers() -> list[nn.Module]:
    first = [nn.Conv2d(3, 6, 5), nn.ReLU(), nn.MaxPool2d(2)]
    return [*first, nn.Conv2d(6, 16, 5), nn.ReLU(), nn.MaxPool2d(2), *dense(400, 120, 84, 10)]


def binary_loss(outputs: Tensor, labels: Tensor) -> Tensor:
    return nn.functional.binary_cross_entropy(outputs[:, 0], labels.float())


PLAIN = {
    "workshop-cnn": Plain(workshop_layers, 32, 5),
    "workshop-cnn2": Plain(two_convolutions, 32, 5),
    "softmax-cnn": Plain(lambda: [*workshop_layers(), nn.Softmax(1)], 32, 5),
    "mlp": Plain(lambda: dense(784, 128, 10), 64, 5),
    "fashion-binary": Plain(
        lambda: [*dense(784, 256, 128, 32, 1), nn.Dropout(0.25), nn.Sigmoid()], 64, 50, True, binary_loss
    ),
    "fashion-dense": Plain(lambda: dense(784, 256, 128, 64, 10), 64, 100, True),
    "lenet": Plain(lenet_layers, 4, 2, True, optimizer=partial(torch.optim.SGD, lr=0.001, momentum=0.9)),
}


def train(recipe: Plain, network: nn.Module, epochs: Iterable[Iterable[tuple[Tensor, Tensor]]]) -> None:
    optimizer = recipe.optimizer(network.parameters())
    for batches in epochs:
        for images, labels in batches:
            loss = recipe.criterion(network(images), labels)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
