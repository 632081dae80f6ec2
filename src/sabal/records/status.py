"""What the controller and the jobs leave for `sabal status`, which must answer without planning anything."""

from dataclasses import dataclass
from pathlib import Path

from sabal.project import STATE

OVERVIEW = STATE / "overview.json"


@dataclass(frozen=True)
class Progress:
    """Of one run's training."""

    epoch: int  # the one under way
    epochs: int
    accuracy: float | None  # the latest
    is_validated: bool  # whether that is on validation images
    seconds_left: float | None
    card_seconds: float
    is_training: bool
    score: str = "accuracy"  # what the task has for that


@dataclass(frozen=True)
class WatchedRun:
    name: str
    folder: Path
    trained_in: Path
    was_done: bool  # when this was written
    training_job: str | None
    evaluation_job: str | None


@dataclass(frozen=True)
class WatchedExperiment:
    path: str
    runs: list[WatchedRun]
    is_asked_for: bool
    failure: str | None  # of its dataset or network


@dataclass(frozen=True)
class Overview:
    """Written at each round of planning."""

    experiments: list[WatchedExperiment]
    jobs: list[str]  # of this round
    on_cluster: bool
