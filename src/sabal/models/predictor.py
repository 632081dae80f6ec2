"""Labelling image files with a trained model."""

import math
import os
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from numpy.typing import NDArray

from sabal.data.images.decoding import Decoded, Preparation, decode
from sabal.data.images.planes import Unreadable
from sabal.data.sources.items import Location
from sabal.data.sources.listing import list_folder
from sabal.engine.hardware import Hardware
from sabal.errors import SabalError
from sabal.models.file import load_model
from sabal.models.fit_of_images import note_on
from sabal.models.inference import Inference
from sabal.parallel import ordered_map
from sabal.problems.kinds import problem_for
from sabal.records.published import find_model

Item = TypeVar("Item")


@dataclass(frozen=True)
class Prediction:
    """For a file that cannot be read, `predicted` is None and `note` says why."""

    file: str
    predicted: str | None
    confidence: float | None
    probabilities: dict[str, float]
    note: str


class Predictor:
    def __init__(self, inference: Inference) -> None:
        self._inference = inference
        self.classifier = classifier = inference.model
        self.classes = classifier.spec.classes
        self._problem = problem_for(classifier.spec.task, self.classes)
        height, width, channels = classifier.spec.shape
        self._preparation = Preparation(height, width, channels, classifier.spec.pixel_format)

    @classmethod
    def open(cls, model: str | os.PathLike[str], device: str, trust_code: bool) -> "Predictor":
        classifier = load_model(find_model(os.fspath(model)), trust_code)
        return cls(Inference.on(Hardware.of(device), classifier, torch.get_num_threads()))

    def predict(self, *paths: str | os.PathLike[str] | list[str] | list[Path]) -> Iterator[Prediction]:
        """For each file, and each image in each folder and below it, in order."""
        files = []
        for path in (os.fspath(each) for some in paths for each in (some if isinstance(some, list) else [some])):
            if not Path(path).exists():
                raise SabalError(f"there is no file or folder {path}")
            found = _images_in(Path(path)) if Path(path).is_dir() else [path]
            if not found:
                raise SabalError(f"{path} holds no images")
            files += found
        return self.label(files)

    def prepare(self, file: str | os.PathLike[str]) -> NDArray[np.uint8]:
        """A file's pixels as training would have packed them: height × width × channels."""
        image = self._read(os.fspath(file))
        if isinstance(image, str):
            raise SabalError(f"{file}: {image}")
        return image.pixels

    def label(self, files: Iterable[str]) -> Iterator[Prediction]:
        """Decodes one batch while the network works on another. Pillow's decoders run in parallel in threads."""
        size, threads = self._inference.batch_size, self._inference.engine.threads
        share = math.ceil(size / threads)
        with ThreadPoolExecutor(threads) as pool:
            decoded = ordered_map(pool, self._read_all, _in_lists(files, share), ahead=2 * threads)
            for batch in _in_lists(chain.from_iterable(decoded), size):
                pixels = np.array([image.pixels for _, image in batch if isinstance(image, Decoded)])
                outputs = self._inference.probabilities(pixels, np.arange(len(pixels)))
                predicted, confidence = self._problem.answers(outputs)
                rows = zip(self._problem.in_words(predicted), confidence.tolist(), outputs.tolist(), strict=True)
                for file, image in batch:
                    if isinstance(image, str):
                        yield Prediction(file, None, None, {}, image)
                    else:
                        answer, sure, shares = next(rows)
                        yield Prediction(file, answer, sure, dict(zip(self.classes, shares, strict=True)), image.note)

    def _read_all(self, files: list[str]) -> list[tuple[str, Decoded | str]]:
        return [(file, self._read(file)) for file in files]

    def _read(self, file: str) -> Decoded | str:
        try:
            image = decode(Location(file).read(), self._preparation)
            return image._replace(note=note_on(image, self._preparation))
        except Unreadable as why:
            return str(why)


def _images_in(folder: Path) -> list[str]:
    return [str(folder / name) for name in list_folder(folder).to_label()]


def _in_lists(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    remaining = iter(items)
    return iter(lambda: list(islice(remaining, size)), [])
