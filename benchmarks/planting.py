"""Spoiling a dataset on purpose, so that what an audit should find is known."""

import io
from collections.abc import Callable, Sequence

import numpy as np
from PIL import Image, ImageEnhance

Transpose = Image.Transpose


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


def mirrored(image: Image.Image, random: np.random.Generator) -> Image.Image:
    """In either axis or either diagonal."""
    ways = Transpose.FLIP_LEFT_RIGHT, Transpose.FLIP_TOP_BOTTOM, Transpose.TRANSPOSE, Transpose.TRANSVERSE
    return _saved(image.transpose(ways[random.integers(4)]), image.size)


def turned(image: Image.Image, random: np.random.Generator) -> Image.Image:
    """By one, two or three quarters."""
    return _saved(image.rotate(90 * random.integers(1, 4), expand=True), image.size)


def cropped(image: Image.Image, random: np.random.Generator, shares: Sequence[float] = (0.8, 0.8)) -> Image.Image:
    """To these shares of the width and the height, anywhere in the picture."""
    width, height = np.multiply(shares, image.size)
    left, top = random.uniform(0, image.width - width), random.uniform(0, image.height - height)
    return _saved(
        image.resize(image.size, Image.Resampling.BILINEAR, (left, top, left + width, top + height)), image.size
    )


def cropped_less(image: Image.Image, random: np.random.Generator) -> Image.Image:
    """Each side to a share of its own, from 80% to all of it."""
    return cropped(image, random, random.uniform(0.8, 1, 2).tolist())


def cropped_and_turned(image: Image.Image, random: np.random.Generator) -> Image.Image:
    return (mirrored, turned)[random.integers(2)](cropped(image, random), random)


def cropped_and_recoloured(image: Image.Image, random: np.random.Generator) -> Image.Image:
    return cropped(recoloured(image, random), random)


def _saved(image: Image.Image, size: tuple[int, int]) -> Image.Image:
    """As a JPEG, and then squashed to the dataset's size, so that no copy has just its original's pixels."""
    file = io.BytesIO()
    image.save(file, "jpeg", quality=90)
    return Image.open(file).resize(size, Image.Resampling.BILINEAR)


Change = Callable[[Image.Image, np.random.Generator], Image.Image]
RETOUCHES: tuple[Change, ...] = (lambda image, _: image, recompressed, resized, shifted, recoloured, several)


def with_copies(
    images: np.ndarray, count: int, seed: int, changes: Sequence[Change] = RETOUCHES
) -> tuple[np.ndarray, list[tuple[int, int]]]:
    """The images with `count` copies after them, made by each change in turn, and the pairs of rows."""
    random = np.random.default_rng(seed)
    originals = random.choice(len(images), count, replace=False).tolist()
    copies = [
        np.asarray(changes[number % len(changes)](Image.fromarray(images[row].squeeze()), random))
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
