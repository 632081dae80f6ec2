"""The preprocess stage beside one pass of ImageFolder with Resize and a DataLoader, on the same cores.

python benchmarks/preprocess.py
"""

import io
import os
import tempfile
import time
from pathlib import Path

import numpy as np
from harness import packing_work, small_pngs, verdict
from PIL import Image
from torch.utils.data import DataLoader
from torchvision import datasets, transforms

from sabal.records.work import Allotment
from sabal.stages.preprocess import preprocess

CORES = len(os.sched_getaffinity(0))


def photographs(root: Path, count: int = 120) -> None:
    """12 megapixels with detail at every scale, which comes to a phone's 3 MB or so at quality 90."""
    random = np.random.default_rng(0)
    total = np.zeros((3000, 4000, 3), np.float32)
    for scale, weight in ((500, 0.5), (60, 0.25), (8, 0.18), (2, 0.1)):
        coarse = random.integers(0, 256, (3000 // scale, 4000 // scale, 3), np.uint8)
        total += weight * np.asarray(Image.fromarray(coarse).resize((4000, 3000), Image.Resampling.BICUBIC))
    pixels = total.clip(0, 255).astype(np.uint8)
    for number in range(count):
        buffer = io.BytesIO()
        Image.fromarray(np.roll(pixels, random.integers(0, 3000, 2), (0, 1))).save(buffer, "jpeg", quality=90)
        (root / str(number % 4)).mkdir(parents=True, exist_ok=True)
        (root / str(number % 4) / f"{number}.jpg").write_bytes(buffer.getvalue())
    print(f"each JPEG is about {buffer.tell() / 1e6:.1f} MB")


def peer(root: Path, size: tuple[int, int]) -> float:
    started = time.perf_counter()
    images = datasets.ImageFolder(root, transforms.Compose([transforms.Resize(size), transforms.PILToTensor()]))
    batch = min(256, len(images) // (8 * CORES))
    assert sum(len(labels) for _, labels in DataLoader(images, batch, num_workers=CORES)) == len(images)
    return time.perf_counter() - started


def ours(root: Path) -> float:
    """Without `size`, so that finding one is timed too."""
    with tempfile.TemporaryDirectory() as cache:
        work = packing_work(root, Path(cache))
        started = time.perf_counter()
        preprocess(work, Allotment(CORES))
        return time.perf_counter() - started


def compare(name: str, root: Path, size: tuple[int, int], least: float) -> tuple[str, bool]:
    theirs, sabals = np.min([(peer(root, size), ours(root)) for _ in range(2)], axis=0)
    return f"{name}: {sabals:.1f} s against {theirs:.1f} s, a ratio of {theirs / sabals:.2f}", theirs / sabals >= least


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        photographs(Path(scratch, "jpeg"))
        small_pngs(Path(scratch, "png"), 100_000)
        verdict(
            compare("120 JPEGs of 12 megapixels", Path(scratch, "jpeg"), (224, 299), least=4),
            compare("100,000 PNGs of 32×32", Path(scratch, "png"), (32, 32), least=1.5),
        )
