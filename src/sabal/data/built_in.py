"""Reading the file formats of the built-in datasets."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sabal.errors import SabalError
from sabal.files import file_sha256
from sabal.study.catalogue import BuiltIn, Part

Labelled = tuple[NDArray[np.uint8], NDArray[np.uint8]]  # images as N × height × width × channels, and labels


def is_intact(folder: Path, part: Part) -> bool:
    return (folder / part.name).exists() and file_sha256(folder / part.name) == part.sha256


def read_built_in(dataset: BuiltIn, folder: Path) -> dict[str, Labelled]:
    """The official `train` and `test` sets."""
    for part in dataset.parts:
        if not is_intact(folder, part):
            raise SabalError(f"{folder / part.name} is missing or damaged; run again to download it anew")
    files = [np.fromfile(folder / part.name, np.uint8) for part in dataset.parts]
    if dataset.layout == "cifar":
        return {"train": _cifar(np.concatenate(files[:-1])), "test": _cifar(files[-1])}
    return {"train": _idx(*files[:2]), "test": _idx(*files[2:])}


def _idx(images: NDArray[np.uint8], labels: NDArray[np.uint8]) -> Labelled:
    return images[16:].reshape(-1, 28, 28, 1), labels[8:]


def _cifar(content: NDArray[np.uint8]) -> Labelled:
    records = content.reshape(-1, 1 + 3 * 32 * 32)
    return records[:, 1:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1), records[:, 0]
