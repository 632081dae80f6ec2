"""What the frozen part of a network makes of the images: computed once, and kept in a file that runs share."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from sabal.data.packed import Dataset, Rows
from sabal.engine.engine import Engine
from sabal.engine.scoring import Scorer
from sabal.errors import Interrupted, SabalError
from sabal.files import key_of, require_space
from sabal.models.classifier import Classifier
from sabal.progress import progress
from sabal.records.datasets import Units
from sabal.records.seals import seal_of, sound, write_seal
from sabal.scratch import replacing_large
from sabal.signals import Requests
from sabal.training.augmentation import Augmentation


class View(NamedTuple):
    """Some images, as they are or as an epoch would augment them."""

    rows: Rows
    epoch: int | None = None


@dataclass(frozen=True)
class FrozenPass:
    classifier: Classifier
    engine: Engine
    data: Dataset
    augmentation: Augmentation
    folder: Path
    basis: object  # whatever else the values depend on
    requests: Requests

    def values(
        self, function: Callable[[Tensor], Tensor], weights: Iterable[Tensor], views: Sequence[View], dtype: str
    ) -> NDArray[np.floating]:
        """For each image of each view in turn. No label or seed is in the file's name, only pixels and `weights`."""
        content = hashlib.sha256()
        for tensor in weights:
            content.update(tensor.detach().cpu().numpy().tobytes())
        for row in np.concatenate([view.rows for view in views]).tolist():
            content.update(self.data.images[row])
        spec = replace(self.classifier.spec, classes=[], outputs=0, task="", units=Units(), views=[])
        shape = [(len(view.rows), view.epoch) for view in views]
        file = self.folder / f"{key_of([content.hexdigest(), repr(spec), shape, self.basis])}.npy"
        if not sound(seal_of(file)):
            with replacing_large(file) as partial:
                self._write(partial, function, views, np.dtype(dtype))
            write_seal(seal_of(file), [file])
        return np.asarray(np.load(file, mmap_mode="r"))

    def _write(self, file: Path, function: Callable[[Tensor], Tensor], views: Sequence[View], dtype: np.dtype) -> None:
        classifier, count = self.classifier.eval(), sum(len(view.rows) for view in views)
        scorer = Scorer(self.engine, function, classifier.spec.largest_size)
        with file.open("wb") as output, progress("frozen layers", count, " images") as advance:
            for view in views:
                draws = self.augmentation.draw(0, view.epoch or 0, len(view.rows)).to(self.engine.device)
                for start in range(0, len(view.rows), step := scorer.batch_size):
                    packed = torch.from_numpy(self.data.images[view.rows[start : start + step]])
                    pixels = classifier.intake(packed.to(self.engine.device))
                    if view.epoch is None:
                        inputs = classifier.scaling(pixels)
                    else:
                        own = draws[start : start + step]
                        inputs = self.augmentation.apply(pixels, own, classifier.scaling, (0, view.epoch, start))
                    values = scorer.apply(inputs).astype(dtype)
                    if not np.isfinite(values).all():
                        raise SabalError("the frozen layers give values that are not finite, or too large to store")
                    if not output.tell():
                        require_space(file.parent, count * values[0].nbytes, "keeping the frozen layers' values")
                        header = {"descr": dtype.str, "fortran_order": False, "shape": (count, *values.shape[1:])}
                        np.lib.format.write_array_header_1_0(output, header)
                    output.write(values.tobytes())
                    advance(len(values))
                    if self.requests.stop:
                        raise Interrupted
