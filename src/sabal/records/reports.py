"""What the report is told about a study. Its folder is named by a hash of this."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class ListedDataset:
    folder: Path
    select_by: str
    split_seed: int
    built_in: str | None
    has_files: bool  # whose names `exclude` could give
    exclude: list[str]


@dataclass(frozen=True)
class ListedRun:
    name: str
    seed: int
    fold: int | None
    trial: int
    values: dict[str, Any]  # of the grid's settings
    is_trial: bool
    is_final: bool  # its experiment's name stands for it
    folder: Path


@dataclass(frozen=True)
class ListedExperiment:
    dataset: str
    name: str
    recipe: str
    select_by: str
    runs: list[ListedRun]  # the final ones first
    ranked_trials: list[int]  # those whose every run finished, best first
    notes: list[str]


@dataclass(frozen=True)
class ListedCollection:
    name: str
    run: ListedRun | None
    shards: list[Path]


@dataclass(frozen=True)
class ListedExternal:
    dataset: str
    name: str
    experiment: str
    seed: int
    run: Path
    record: Path

    @property
    def error(self) -> Path:
        return self.record.with_name(f"{self.record.stem}-error.txt")


@dataclass(frozen=True)
class ListedLookAlikes:
    experiment: str
    network: str
    file: Path

    @property
    def error(self) -> Path:
        return self.file.with_suffix(".txt")


@dataclass(frozen=True)
class ReportPlan:
    config: str
    command: str
    code: str
    evaluation_code: str
    seeds: int
    baseline: str | None
    datasets: dict[str, ListedDataset]
    experiments: list[ListedExperiment]
    collections: list[ListedCollection]
    externals: list[ListedExternal]
    look_alikes: dict[str, ListedLookAlikes]  # by dataset
    failures: list[str]  # of datasets and networks; those of runs are in their folders
    left_as_is: list[str]  # as dataset/experiment, those that could not be planned or were not asked for
