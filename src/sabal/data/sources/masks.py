"""Masks that lie among the images. Names raise the suspicion, and the pixels of a few files confirm it."""

import io
import re
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache, cached_property
from posixpath import commonpath

import numpy as np
from PIL import Image

from sabal.data.sources.folder_names import IMAGE_WORDS, words_of
from sabal.data.sources.items import MASK, Location, content_of, spread
from sabal.records.datasets import Skipped

_MASK_WORDS = {"mask", "masks", "label", "labels", "labelmap", "seg", "segs", "segmentation", "segmentations", "gt"}
_MASK_WORDS |= {"truth", "groundtruth", "anno", "annot", "annotation", "annotations", "trimap", "trimaps", "segmask"}
_HINTS = ("mask", "label", "seg", "gt", "truth", "anno", "trimap")  # a quick test, which every word above passes
_ENDING = re.compile(r"[-_. ]+([^\W\d_]+)[-_ ]?\d?$")
_FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "GIF", "WEBP", "PPM")
_LOOKED_AT = 12  # files of each naming
_MOSTLY = 0.8
_FEWEST_UNNAMED = 3  # pairs, for a naming that does not say "mask"
_PLAIN_AS_A_MASK = 0.9
_PLAIN_AS_A_DRAWING = 0.7
_ROWS = 64


def masks_among(places: dict[str, Location]) -> list[Skipped]:
    """Files that are named alike are judged together, unless those that are looked at disagree."""
    suspects = _Suspects(places)
    masks: set[str] = set()
    for files, is_mask in suspects.namings():
        verdicts = [is_mask(file) for file in spread(files, _LOOKED_AT)]
        if sum(verdicts) >= _MOSTLY * len(verdicts):
            masks.update(files)
        elif any(verdicts):
            masks.update(filter(is_mask, files))
    return [Skipped(file, "", MASK) for file in sorted(masks)]


class _Suspects:
    def __init__(self, places: dict[str, Location]) -> None:
        self._plainness = cache(lambda file: plainness(content_of(file, places)))
        self._by_stem: dict[str, list[str]] = defaultdict(list)  # a stem is a path without its extension
        for file in places:
            self._by_stem[file.rpartition(".")[0]].append(file)
        self._called: dict[str, str] = {}  # the word in its name, or else the folder with a slash, that says "mask"
        all_names = "\n".join(self._by_stem).lower()
        if any(hint in all_names for hint in _HINTS):
            for stem, files in self._by_stem.items():
                if called := _called_a_mask(stem):
                    self._called |= dict.fromkeys(files, called)

    def namings(self) -> Iterable[tuple[list[str], Callable[[str], bool]]]:
        called, beside = defaultdict(list), defaultdict(list)
        for file, word in self._called.items():
            called[word].append(file)
        for stem, files in self._by_stem.items():
            if len(files) > 1:  # x.png beside x.jpg
                for file in files:
                    beside[file.removeprefix(stem)].append(file)
            elif not stem[-2:].isdigit() and (ending := self._ending(stem)):  # x_m.png beside x.png
                beside[ending[1]] += files
        yield from ((files, self._is_named_mask) for files in called.values())
        yield from ((files, self._is_unnamed_mask) for files in beside.values() if len(files) >= _FEWEST_UNNAMED)

    def _ending(self, stem: str) -> re.Match[str] | None:
        """What follows the whole name of another image."""
        ending = _ENDING.search(stem, stem.rfind("/") + 1)
        return ending if ending and stem[: ending.start()] in self._by_stem else None

    def _is_unnamed_mask(self, file: str) -> bool:
        stem = file.rpartition(".")[0]
        ending = self._ending(stem)
        images = self._by_stem[stem] + (self._by_stem[stem[: ending.start()]] if ending else [])
        return self._plainness(file) >= _PLAIN_AS_A_MASK and any(map(self._is_photograph, images))

    def _is_named_mask(self, file: str) -> bool:
        """A folder called masks may be a class of drawings, so its images must be photographs or be called images."""
        images = self._images_of(file)
        if not images or self._plainness(file) < _PLAIN_AS_A_MASK:
            return False
        stem = file.rpartition(".")[0]
        return bool(self._ending(stem)) or any(
            self._is_photograph(image) or _called_an_image(image, file) for image in images
        )

    def _is_photograph(self, file: str) -> bool:
        return self._plainness(file) < _PLAIN_AS_A_DRAWING

    def _images_of(self, mask: str) -> list[str]:
        """The nearest file with a matching name, from each other naming."""
        for key in _matching_keys(mask.rpartition(".")[0]):
            matches = sorted(self._by_key.get(key, ()), key=lambda file: len(commonpath([file, mask])))
            nearest = {self._called.get(file): file for file in matches}
            nearest.pop(self._called[mask], None)
            if nearest:
                return [nearest[None]] if None in nearest else list(nearest.values())
        return []

    @cached_property
    def _by_key(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = defaultdict(list)
        for stem, files in self._by_stem.items():
            for key in _matching_keys(stem):
                found[key] += files
        return found


def _called_a_mask(stem: str) -> str | None:
    *folders, name = stem.split("/")
    if words := _MASK_WORDS.intersection(words_of(name)):
        return min(words)
    return next((f"{folder}/" for folder in reversed(folders) if _says_masks(folder)), None)


@cache
def _says_masks(folder: str) -> bool:
    """label_0 is a class."""
    return not _MASK_WORDS.isdisjoint(words_of(folder)) and not re.fullmatch(r"(?i)label[-_ ]?\d+", folder)


def _called_an_image(image: str, mask: str) -> bool:
    """As images/1.png is, against masks/1.png."""
    return not IMAGE_WORDS.isdisjoint(set(words_of(image)) - set(words_of(mask)))


def _matching_keys(stem: str) -> list[str]:
    """What an image's name shares with its mask's: all but words like `mask` and `img`, or else its first number."""
    name = re.sub(r"(?i)([-_. ]mask)[-_ ]?\d$", r"\1", stem.rpartition("/")[2])  # a second mask, x_mask_1
    pieces = re.findall(r"\d+|[^\W\d_]+", name.casefold())
    rest = [piece for piece in pieces if piece not in _MASK_WORDS and piece not in IMAGE_WORDS]
    return ["/".join(rest), *[f"#{piece}" for piece in pieces if piece.isdigit()][:1]]


def plainness(content: bytes) -> float:
    """The share of an image that is flat or has one of three values: near 1 for a mask, and 0 if it cannot be read."""
    try:
        with warnings.catch_warnings(action="ignore"):
            if content.startswith(b"\x93NUMPY"):
                pixels, is_lossy = np.load(io.BytesIO(content)).squeeze(), False
            else:
                image = Image.open(io.BytesIO(content), formats=_FORMATS)
                is_lossy = image.format == "JPEG"
                pixels = np.asarray(image.convert("L") if len(image.getbands()) > 1 else image)
            rows = pixels[:: max(1, len(pixels) // _ROWS)]
            counts = np.sort(np.unique(rows, return_counts=True)[1])
            shares = [counts[-3:].sum() / rows.size, np.mean(rows[:, 1:] == rows[:, :-1])]
    except Exception:  # decoders raise nearly every kind for a damaged file, which decoding will name
        return 0
    if is_lossy:  # black and white are blurred
        shares.append(np.mean((rows < 16) | (rows > 239)))
    return float(max(shares))
