"""Spoiling a dataset on purpose, so that what an audit should find is known."""

import io

import numpy as np
from PIL import Image, ImageEnhance


def recompressed(image: Image.Image, random: np.random.Generator) -> Image.Image:
    file = io.BytesIO()
    image.save(file, "jpeg", quality=int(random.integers(40, 96)))
    return Image.open(file)


def resized(image: Image.Image, random: np.random.Generator) -> Image.Image:
    scale = random.uniform(0.5, 0.9)
    small = image.resize((round(image.width * scale), round(image.height * scale)), Image.Resampling.BILINEAR)
    return small.resize(image.size, Image.Resampling.BILINEAR)


def shifted(image: Image.Image, random: np.random.Generator) -> Image.Image:
    """By up to 1/16 of each side, which is two pixels of 32. The gap repeats the edge, or is black."""
    pixels = np.asarray(image)
    most = [max(1, side // 16) for side in pixels.shape[:2]]
    down, across = (int(random.integers(1, reach + 1) * random.choice([-1, 1])) for reach in most)
    margins = [(reach, reach) for reach in most] + [(0, 0)] * (pixels.ndim - 2)
    padded = np.pad(pixels, margins, random.choice(["edge", "constant"]))
    return Image.fromarray(padded[most[0] + down :, most[1] + across :][: image.height, : image.width])


def recoloured(image: Image.Image, random: np.random.Generator) -> Image.Image:
    for enhancer, spread in ((ImageEnhance.Brightness, 0.2), (ImageEnhance.Contrast, 0.2), (ImageEnhance.Color, 0.8)):
        image = enhancer(image).enhance(random.uniform(1 - spread, 1 + spread))
    tint = random.uniform(0.9, 1.1, len(image.getbands()))
    return Image.fromarray((np.asarray(image) * tint).clip(0, 255).astype(np.uint8))


def several(image: Image.Image, random: np.random.Generator) -> Image.Image:
    return recompressed(shifted(recoloured(image, random), random), random)


CHANGES = (lambda image, _: image, recompressed, resized, shifted, recoloured, several)


def with_copies(images: np.ndarray, count: int, seed: int) -> tuple[np.ndarray, list[tuple[int, int]]]:
    """The images with `count` copies after them, made by each change in turn, and the pairs of rows."""
    random = np.random.default_rng(seed)
    originals = random.choice(len(images), count, replace=False).tolist()
    copies = [
        np.asarray(CHANGES[number % len(CHANGES)](Image.fromarray(images[row].squeeze()), random))
        for number, row in enumerate(originals)
    ]
    pairs = [(row, len(images) + number) for number, row in enumerate(originals)]
    return np.concatenate([images, np.reshape(copies, (count, *images.shape[1:]))]), pairs


def with_wrong_labels(labels: np.ndarray, share: float, seed: int) -> np.ndarray:
    """Half of the wrong ones become any other class, and half the next class, as a steady confusion would."""
    random = np.random.default_rng(seed)
    classes = labels.max() + 1
    steps = np.where(random.random(len(labels)) < 0.5, 1, random.integers(1, classes, len(labels)))
    return np.where(random.random(len(labels)) < share, (labels + steps) % classes, labels)
