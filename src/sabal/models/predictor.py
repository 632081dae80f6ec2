"""Labelling images with a trained model."""

import math
import os
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image, ImageOps

from sabal.data.images.decoding import GREY_OR_COLOUR, Decoded, Preparation, decode
from sabal.data.images.opening import Source, as_source
from sabal.data.images.planes import Unreadable
from sabal.data.images.showing import for_the_eye, with_heat
from sabal.data.sources.items import Location
from sabal.data.sources.listing import list_folder
from sabal.engine.hardware import Hardware
from sabal.errors import SabalError
from sabal.models.file import load_model
from sabal.models.fit_of_images import note_on
from sabal.models.heat_maps import heat_map
from sabal.models.inference import Found, Inference
from sabal.parallel import ordered_map
from sabal.records.published import find_model

Item = TypeVar("Item")
Given = str | os.PathLike[str] | Image.Image | NDArray[Any] | torch.Tensor
Readable = Location | Source
_LEAST_SIDE_SHOWN = 224


@dataclass(frozen=True)
class Prediction:
    """For a file that cannot be read, `predicted` is None and `note` says why."""

    file: str
    predicted: str | float | None  # a class, labels joined by a bar, or a number
    confidence: float | None
    probabilities: dict[str, float]
    note: str
    unfamiliar: bool | None = None  # None where the model cannot tell
    low: float | None = None  # of a number's 90% interval
    high: float | None = None

    def cells(self, interval_columns: Sequence[str]) -> list[str | float | None]:
        """Its predicted, confidence and unfamiliar, and the ends of any interval, as a table has them."""
        unfamiliar = {True: "true", False: "false", None: ""}[self.unfamiliar]
        ends = [self.low, self.high] if interval_columns else []
        return [self.predicted, self.confidence and round(self.confidence, 6), unfamiliar, *ends]


@dataclass(frozen=True)
class Batch:
    images: list[Decoded | str]  # each one, or why it could not be read
    pixels: NDArray[np.uint8]  # these and the rest are of those that could
    found: Found
    unfamiliar: list[bool | None]


class Predictor:
    def __init__(self, inference: Inference) -> None:
        self._inference = inference
        self.classifier = classifier = inference.model
        self.classes = classifier.spec.classes
        self.problem = classifier.problem
        height, width, channels = classifier.spec.shape
        self._preparation = Preparation(height, width, channels, classifier.spec.pixel_format)

    @classmethod
    def open(cls, model: str | os.PathLike[str], device: str, trust_code: bool) -> "Predictor":
        classifier = load_model(find_model(os.fspath(model)), trust_code)
        return cls(Inference.on(Hardware.of(device), classifier, torch.get_num_threads()))

    def predict(self, *images: Given | Sequence[Given]) -> Iterator[Prediction]:
        """For each file, each image in each folder and below it, each PIL image and each array, in order."""
        named: list[tuple[str, Readable]] = []
        for given in (each for some in images for each in (some if isinstance(some, list | tuple) else [some])):
            if isinstance(given, str | os.PathLike):
                named += [(file, Location(file)) for file in _files_at(os.fspath(given))]
            else:
                sources = self._in_memory(given)
                named += [(f"image {number}", source) for number, source in enumerate(sources, len(named))]
        return self._label([name for name, _ in named], [source for _, source in named])

    def prepare(self, image: Given) -> NDArray[np.uint8]:
        """An image's pixels as training would have packed them: height × width × channels."""
        is_file = isinstance(image, str | os.PathLike)
        [source] = [Location(str(image))] if is_file else self._in_memory(image)
        if isinstance(decoded := self._read(source), str):
            raise SabalError(f"{image if is_file else 'the image'}: {decoded}")
        return decoded.pixels

    def explain(self, image: Given) -> Image.Image:
        """The image, brightest where covering it takes most from the evidence for the answer."""
        pixels = self.prepare(image)
        [output] = self._inference.probabilities(pixels[None], np.arange(1))
        picture = ImageOps.cover(for_the_eye(pixels), [max(_LEAST_SIDE_SHOWN, min(pixels.shape[:2]))] * 2)  # type: ignore[arg-type]
        return with_heat(picture, heat_map(self._inference, pixels, self.problem.contrast(output, None)))

    def label(self, files: list[str]) -> Iterator[Prediction]:
        return self._label(files, map(Location, files))

    def batches(self, sources: Iterable[Readable]) -> Iterator[Batch]:
        """Decodes one batch while the network works on another. Pillow's decoders run in parallel in threads."""
        size, threads = self._inference.batch_size, self._inference.engine.threads
        limit = self.classifier.finish.unfamiliar_beyond
        with ThreadPoolExecutor(threads) as pool:
            decoded = ordered_map(pool, self._read_all, _in_lists(sources, math.ceil(size / threads)), 2 * threads)
            for images in _in_lists(chain.from_iterable(decoded), size):
                pixels = np.array([image.pixels for image in images if isinstance(image, Decoded)])
                found = self._inference.outputs(pixels, np.arange(len(pixels)))
                unfamiliar = [None] * len(pixels) if limit is None else (found.distances > limit).tolist()
                yield Batch(images, pixels, found, unfamiliar)

    def _label(self, names: list[str], sources: Iterable[Readable]) -> Iterator[Prediction]:
        remaining, classes = iter(names), self.problem.probability_columns
        for batch in self.batches(sources):
            outputs = batch.found.outputs
            rows = zip(self.problem.stated(outputs), outputs[:, : len(classes)].tolist(), batch.unfamiliar, strict=True)
            for image, name in zip(batch.images, remaining, strict=False):
                if isinstance(image, str):
                    yield Prediction(name, None, None, {}, image)
                else:
                    (answer, sure, low, high), shares, unfamiliar = next(rows)
                    by_class = dict(zip(classes, shares, strict=True))
                    yield Prediction(name, answer, sure, by_class, image.note, unfamiliar, low, high)

    def _in_memory(self, given: object) -> list[Source]:
        """An array has its channels first or last. With one more axis, it is a batch."""
        if isinstance(given, Image.Image):
            return [as_source(given)]
        array = given.numpy(force=True) if isinstance(given, torch.Tensor) else np.asarray(given)
        if array.ndim not in (2, 3, 4):
            raise SabalError(f"expected a path, a PIL image or an array of pixels, not one of shape {array.shape}")
        stored = self._preparation.stored_channels
        counts = GREY_OR_COLOUR if stored in GREY_OR_COLOUR else (stored,)
        is_one = array.ndim == 2 or (array.ndim == 3 and (array.shape[2] in (*counts, 4) or array.shape[0] in counts))
        return [
            np.moveaxis(each, 0, 2) if each.ndim == 3 and each.shape[2] not in counts and len(each) in counts else each
            for each in ([array] if is_one else array)
        ]

    def _read_all(self, sources: list[Readable]) -> list[Decoded | str]:
        return list(map(self._read, sources))

    def _read(self, source: Readable) -> Decoded | str:
        try:
            image = decode(source.read() if isinstance(source, Location) else source, self._preparation)
            note = note_on(image, self._preparation)
        except Unreadable as why:
            return str(why)
        return image if note == image.note else image._replace(note=note)


def _files_at(path: str) -> list[str]:
    if not Path(path).exists():
        raise SabalError(f"there is no file or folder {path}")
    if not Path(path).is_dir():
        return [path]
    if not (found := list_folder(Path(path)).to_label()):
        raise SabalError(f"{path} holds no images")
    prefix = "" if Path(path) == Path() else f"{str(Path(path)).rstrip('/')}/"
    return [prefix + name for name in found]


def _in_lists(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    remaining = iter(items)
    return iter(lambda: list(islice(remaining, size)), [])
