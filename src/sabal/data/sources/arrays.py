"""A .npz file with train_images, train_labels and so on, as MedMNIST ships them."""

import shutil
import zipfile
from pathlib import Path

import numpy as np

from sabal.data.images.planes import Unreadable
from sabal.data.sources.archives import check_size, reading
from sabal.data.sources.items import SPLIT_NAMES, Item, Location, image_array
from sabal.errors import SabalError, some
from sabal.files import require_space
from sabal.problems.kinds import PROBLEMS

_NAMINGS = [(split, f"{split}_images", f"{split}_labels") for split in SPLIT_NAMES]
_NAMINGS += [(split, f"x_{split}", f"y_{split}") for split in SPLIT_NAMES] + [("images", "images", "labels")]


def read_arrays(file: Path, scratch: Path, task: str) -> list[Item]:
    """Each array is copied out and mapped, so that none has to fit in memory."""
    items = []
    with reading(file), zipfile.ZipFile(file) as archive:
        members = {entry.filename.lower().removesuffix(".npy"): entry for entry in archive.infolist()}
        size = sum(entry.file_size for entry in members.values())
        check_size(file, size, len(members))
        require_space(scratch, size, f"unpacking {file.name}")
        for split, *names in _NAMINGS:
            if names[0] not in members:
                continue
            if names[1] not in members:
                raise SabalError(f"{file.name} has {names[0]} but no {names[1]}")
            for name in names:
                with archive.open(members[name]) as content, (scratch / name).open("wb") as copy:
                    shutil.copyfileobj(content, copy)
            path = str(scratch / names[0])
            try:
                images = image_array(path)
                labels = PROBLEMS[task].labels_in(np.load(scratch / names[1]), f"{file.name}: {names[1]}")
            except Unreadable as why:
                raise SabalError(f"{file.name}: each of {names[0]} is {why}") from None
            except ValueError:
                raise SabalError(f"{file.name}: {' or '.join(names)} holds Python objects; save plain arrays") from None
            if images.ndim != 4 or images.dtype.kind not in "buif" or len(images) != len(labels):
                raise SabalError(
                    f"{file.name}: {names[0]} is {images.dtype} of shape {images.shape}; expected {len(labels)} × "
                    "height × width, with any channels, to go with the labels"
                )
            given = SPLIT_NAMES.get(split)
            items += [
                Item.of(f"{split}/{row}", Location(path, row=row), label, given) for row, label in enumerate(labels)
            ]
    if not items:
        raise SabalError(f"{file.name} holds {some(members) or 'nothing'}; expected train_images and train_labels")
    return items
