"""Trains one peer in a process of its own, on a packed dataset, and prints its seconds and accuracy as JSON.

python benchmarks/run_peer.py NAME DATA_DIR DEVICE [EPOCHS]
"""

import io
import json
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import redirect_stdout
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from plain import PLAIN, Plain, dense, train
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset
from torchvision import transforms

TRAIN, VAL, TEST = range(3)
Batches = Iterable[tuple[Tensor, Tensor]]


def read(folder: Path, *splits: int) -> tuple[np.ndarray, np.ndarray]:
    rows = np.isin(np.load(folder / "splits.npy"), splits)
    return np.load(folder / "images.npy")[rows], np.load(folder / "labels.npy")[rows]


class Pictures(Dataset[tuple[Tensor, int]]):
    """Does for each image what torchvision's MNIST and CIFAR10 do."""

    def __init__(self, folder: Path, symmetric: bool, *splits: int) -> None:
        images, labels = read(folder, *splits)
        self.images, self.labels = images.squeeze(), labels.tolist()
        self.transform = transforms.Compose([transforms.ToTensor(), *[transforms.Normalize(0.5, 0.5)] * symmetric])

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: int) -> tuple[Tensor, int]:
        return self.transform(Image.fromarray(self.images[index])), self.labels[index]


def now(device: str) -> float:
    if device == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter()


@torch.no_grad()
def accuracy(network: nn.Module, batches: Batches) -> float:
    network.eval()
    answers = ((network(images), labels) for images, labels in batches)
    right = torch.cat([(out.argmax(1) if out.shape[1] > 1 else out[:, 0].round()) == truth for out, truth in answers])
    network.train()
    return right.float().mean().item()


def plain_loop(recipe: Plain, folder: Path, device: str, epochs: float) -> dict[str, float]:
    """With the better of 0 and 8 workers in a short trial, whose time is given apart."""
    validates = recipe is PLAIN["fashion-dense"]
    training = Pictures(folder, recipe.symmetric, *([TRAIN] if validates else [TRAIN, VAL]))
    val, test = (Pictures(folder, recipe.symmetric, split) for split in (VAL, TEST))

    def on_device(batches: Batches) -> Batches:
        return ((images.to(device), labels.to(device)) for images, labels in batches)

    def timed(workers: int, epochs: float) -> tuple[float, nn.Module]:
        torch.manual_seed(355)
        started = now(device)
        network = nn.Sequential(*recipe.layers()).to(device)
        loader = DataLoader(training, recipe.batch_size, shuffle=True, num_workers=workers)

        def passes() -> Iterator[Batches]:
            for left in range(round(epochs * len(loader)), 0, -len(loader)):
                yield on_device(islice(loader, left))
                if validates and epochs >= 1:
                    accuracy(network, on_device(DataLoader(val, recipe.batch_size, num_workers=workers)))

        train(recipe, network, passes())
        return now(device) - started, network

    started = now(device)
    timed(0, 0.005)  # so that neither trial pays for the first use of torch
    workers = min((0, 8), key=lambda count: timed(count, min(1, 4000 / len(training)))[0])
    trial = now(device) - started
    seconds, network = timed(workers, epochs)
    return {"seconds": seconds, "accuracy": accuracy(network, on_device(DataLoader(test, 500))), "trial": trial}


def mnist_record(folder: Path) -> dict[str, float]:
    """From the description of tuomaso/train_mnist_fast, with the data already in memory."""
    (images, labels), (test_images, test_labels) = (
        ((torch.from_numpy(x).view(-1, 1, 28, 28) / 255 - 0.1307) / 0.3081, torch.from_numpy(y))
        for x, y in (read(folder, TRAIN, VAL), read(folder, TEST))
    )
    torch.optim.Adam([torch.zeros(1)])  # its imports are not timed
    torch.manual_seed(355)
    started = time.perf_counter()
    first, second = ([nn.Conv2d(*sizes), nn.MaxPool2d(2), nn.ReLU()] for sizes in ((1, 24, 5), (24, 32, 3)))
    network = nn.Sequential(*first, *second, *dense(800, 256, 10))
    batches = torch.randperm(len(labels)).split(256)
    optimizer = torch.optim.Adam(network.parameters(), 0.01, (0.7, 0.9))
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.01, len(batches), cycle_momentum=False)
    for batch in batches:
        loss = nn.functional.cross_entropy(network(images[batch]), labels[batch])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
    seconds = time.perf_counter() - started
    test = zip(test_images.split(500), test_labels.split(500), strict=True)
    return {"seconds": seconds, "accuracy": accuracy(network, test)}


def airbench94(folder: Path, runs: int) -> dict[str, float]:
    """By its own clock, which covers training and test-time augmentation. The first of several runs is left out."""
    import airbench

    Path("cifar10").mkdir(exist_ok=True)
    for name, splits in (("train", (TRAIN, VAL)), ("test", (TEST,))):
        if not (file := Path("cifar10", f"{name}.pt")).exists():
            images, labels = map(torch.from_numpy, read(folder, *splits))
            torch.save({"images": images, "labels": labels, "classes": []}, file)
    with redirect_stdout(io.StringIO()) as table:
        for _ in range(runs):
            airbench.train94()
    rows = [line.split("|")[-3:-1] for line in table.getvalue().splitlines() if " eval " in line]
    scores, seconds = np.array(rows[1:] or rows, float).mean(0)
    return {"seconds": seconds, "accuracy": scores}


if __name__ == "__main__":
    peer, data, where, *length = sys.argv[1:]
    if peer in PLAIN:
        result = plain_loop(PLAIN[peer], Path(data), where, float(length[0]) if length else PLAIN[peer].epochs)
    else:
        result = mnist_record(Path(data)) if peer == "mnist-record" else airbench94(Path(data), int(length[0]))
    print(json.dumps(result))
