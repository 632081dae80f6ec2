"""The files of a packed dataset and of a run. Stages talk to each other through these alone."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sabal.files import read_json

RESULTS = Path("results")


@dataclass(frozen=True)
class DataFolder:
    path: Path

    @property
    def description(self) -> Path:
        """Written last. It lists the other files with their sizes."""
        return self.path / "dataset.json"

    def is_complete(self) -> bool:
        """False when a purge of scratch space has taken any part of it."""
        try:
            sizes = read_json(self.description)["sizes"]
            return all((self.path / name).stat().st_size == size for name, size in sizes.items())
        except (OSError, ValueError):
            return False


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def model(self) -> Path:
        """Written last: a run is finished when this exists."""
        return self.path / "model.safetensors"

    @property
    def record(self) -> Path:
        return self.path / "run.json"

    @property
    def evaluation(self) -> Path:
        return self.path / "evaluation.json"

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
    def labelled(self) -> Path:
        """The shards of the collections that this model has labelled."""
        return self.path / "labelled"

    @property
    def tensorboard(self) -> Path:
        return self.path / "tensorboard"

    @property
    def checkpoints(self) -> Path:
        return self.path / "checkpoints"

    def saved_checkpoints(self) -> list[Path]:
        """Newest first."""
        return sorted(self.checkpoints.glob("step-*.pt"), reverse=True)

    def read_evaluation(self, key: str) -> dict[str, Any] | None:
        """The scores, if the model has been evaluated by the code that `key` names."""
        if not all(file.exists() for file in (self.model, self.record, self.probabilities, self.evaluation)):
            return None
        evaluation: dict[str, Any] = read_json(self.evaluation)
        is_whole = self.predictions.exists() or not evaluation["test"]
        return evaluation if evaluation["key"] == key and is_whole else None

    def failure(self) -> str | None:
        """Why it could not be trained or evaluated."""
        error = self.evaluation_error if self.model.exists() else self.error
        return error.read_text(encoding="utf-8") if error.exists() else None
