"""Where a packed dataset and a run keep their files."""

import time
from dataclasses import dataclass
from pathlib import Path

from sabal.files import key_of
from sabal.project import RESULTS

RUNS, CODE, REPORTS, LABELLED = (RESULTS / name for name in ("runs", "code", "reports", "labelled"))
SPLITS_FOLDER = RESULTS / "splits"
EARLIER_SPLITS = SPLITS_FOLDER / "earlier"
KEY = "[0-9a-f]{16}"  # a pattern for what `key_of` gives
RUN_NAME = f"{KEY}(-[0-9a-f]{{8}})?"


@dataclass(frozen=True)
class DataFolder:
    path: Path

    @property
    def record(self) -> Path:
        return self.path / "dataset.json"

    @property
    def seal(self) -> Path:
        return self.path / "dataset.seal"


@dataclass(frozen=True)
class RunFolder:
    """Named by what decides the weights, and after a hyphen by how they are finished and the images that score them."""

    path: Path

    @property
    def trained(self) -> Path:
        """The network as training left it."""
        return self.path / "trained.safetensors"

    @property
    def model(self) -> Path:
        """The finished one."""
        return self.path / "model.safetensors"

    @property
    def has_weights(self) -> bool:
        return self.trained.exists() or self.model.exists()

    @property
    def held_out(self) -> Path:
        """The finished model's outputs for the validation images, which spare the evaluation a pass."""
        return self.path / "held-out.npz"

    @property
    def out_of_fold(self) -> Path:
        """After folds, each image's outputs from the fold that held it out, calibrated as the finished model's are."""
        return self.path / "out-of-fold.npz"

    @property
    def finish_seal(self) -> Path:
        return self.path / "finish.seal"

    @property
    def finish_error(self) -> Path:
        return self.path / "finish-error.txt"

    @property
    def record(self) -> Path:
        return self.path / "run.json"

    @property
    def training_seal(self) -> Path:
        return self.path / "training.seal"

    @property
    def evaluation(self) -> Path:
        return self.path / "evaluation.json"

    @property
    def evaluation_seal(self) -> Path:
        return self.path / "evaluation.seal"

    @property
    def sketches(self) -> Path:
        """A probe's features of the training images, folded, which spare the search for look-alikes a pass."""
        return self.path / "sketches.safetensors"

    @property
    def look_alikes(self) -> Path:
        return self.path / "look-alikes.npz"

    @property
    def predictions(self) -> Path:
        return self.path / "predictions.csv"

    @property
    def probabilities(self) -> Path:
        return self.path / "probabilities.npz"

    @property
    def error(self) -> Path:
        return self.path / "error.txt"

    @property
    def evaluation_error(self) -> Path:
        return self.path / "evaluation-error.txt"

    @property
    def log(self) -> Path:
        return self.path / "train.log"

    @property
    def progress(self) -> Path:
        return self.path / "progress.json"

    @property
    def tensorboard(self) -> Path:
        return self.path / "tensorboard"

    @property
    def checkpoints(self) -> Path:
        return self.path / "checkpoints"

    def with_same_weights(self) -> list["RunFolder"]:
        return [RunFolder(path) for path in self.path.parent.glob(f"{self.path.name.partition('-')[0]}-*")]

    def saved_checkpoints(self) -> list[Path]:
        """Newest first."""
        return sorted(self.checkpoints.glob("step-*.pt"), reverse=True)

    @staticmethod
    def make_way_for(file: Path, model: bytes) -> None:
        """A model whose seal is broken may still be a good one, and is never overwritten."""
        if file.exists() and file.read_bytes() != model:
            file.rename(file.with_stem(f"{file.stem}.before-{time.strftime('%Y%m%d-%H%M%S')}"))


def finish_basis(code: str, trained_sha256s: list[str]) -> str:
    return key_of([code, trained_sha256s])


def evaluation_basis(code: str, model_sha256: str) -> str:
    return key_of([code, model_sha256])
