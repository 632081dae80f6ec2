"""Fine-tuning and predicting as most scripts do: a DataLoader with a worker for each core, transforms and autocast."""

import os
import time
from pathlib import Path

import timm
import torch
from torch import nn
from torch.utils.data import DataLoader
from torchvision import datasets, transforms

_TO_INPUT = [transforms.ToTensor(), transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))]


def finetune(model: str, folder: Path, side: int, epochs: int, device: str) -> tuple[float, nn.Module]:
    """On `folder`/train, with a pass over `folder`/val after each epoch. Returns the seconds and the network."""
    started = time.perf_counter()
    changes = [transforms.RandomCrop(side, side // 16, padding_mode="edge"), transforms.RandomHorizontalFlip()]
    training = _loader(folder / "train", side, changes, device, batch_size=32, shuffle=True, drop_last=True)
    validation = _loader(folder / "val", side, [], device, batch_size=64)
    size = {"img_size": side} if "vit" in model else {}
    network = timm.create_model(model, num_classes=len(training.dataset.classes), **size).to(device)
    optimizer = torch.optim.AdamW(network.parameters(), 1e-4)
    scaler = torch.amp.GradScaler(device, enabled=device == "cuda")
    for _ in range(epochs):
        network.train()
        for images, labels in training:
            with torch.autocast(device, enabled=device == "cuda"):
                outputs = network(images.to(device, non_blocking=True))
                loss = nn.functional.cross_entropy(outputs, labels.to(device, non_blocking=True))
            optimizer.zero_grad()
            scaler.scale(loss).backward()
            scaler.step(optimizer)
            scaler.update()
        _answers(network, validation, device)
    return time.perf_counter() - started, network


def predict(network: nn.Module, folder: Path, side: int, device: str) -> float:
    started = time.perf_counter()
    _answers(network, _loader(folder, side, [], device, batch_size=64), device)
    return time.perf_counter() - started


def _loader(folder: Path, side: int, changes: list[nn.Module], device: str, **options: int) -> DataLoader:
    images = datasets.ImageFolder(folder, transforms.Compose([transforms.Resize((side, side)), *changes, *_TO_INPUT]))
    return DataLoader(images, num_workers=len(os.sched_getaffinity(0)), pin_memory=device == "cuda", **options)


@torch.inference_mode()
def _answers(network: nn.Module, loader: DataLoader, device: str) -> list[int]:
    network.eval()
    with torch.autocast(device, enabled=device == "cuda"):
        return torch.cat([network(images.to(device, non_blocking=True)).argmax(1) for images, _ in loader]).tolist()
