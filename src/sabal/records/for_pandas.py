"""A study's published results as flat records, each kind of which `pandas.DataFrame` takes."""

import csv
import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from safetensors import safe_open

from sabal.errors import SabalError
from sabal.files import from_cell, read_json
from sabal.records.folders import RunFolder
from sabal.records.published import SUMMARY, SummaryRow, summary_rows


@dataclass(frozen=True)
class OfRun:
    dataset: str
    experiment: str
    seed: int


@dataclass(frozen=True)
class RunRow(OfRun):
    role: str
    recipe: str
    trial: str
    fold: int | None
    val_accuracy: float | None
    val_balanced_accuracy: float | None
    test_accuracy: float | None
    test_balanced_accuracy: float | None
    test_macro_f1: float | None
    test_loss: float | None
    val_mean_ap: float | None
    test_mean_ap: float | None
    val_mae: float | None
    test_mae: float | None
    test_r2: float | None
    train_seconds: float | None
    run_dir: str


@dataclass(frozen=True)
class ScoreRow(OfRun):
    split: str
    label: str | None  # None for a score of all the classes
    measure: str
    value: float | None
    low: float | None
    high: float | None


@dataclass(frozen=True)
class PredictionRow(OfRun):
    file: str
    label: str | float
    predicted: str | float
    confidence: float | None  # of classes or labels
    low: float | None = None  # of a number's 90% interval
    high: float | None = None


class StudyResults(list[RunRow]):
    """The runs. `scores` and `predictions` are those of the final ones."""

    def __init__(self, folder: Path) -> None:
        if not (folder / SUMMARY).exists():
            raise SabalError(f"there is no {folder / SUMMARY}; run the study, or give its folder")
        super().__init__(_run(row, folder) for row in summary_rows(folder / SUMMARY))

    @property
    def runs(self) -> list[RunRow]:
        return list(self)

    @cached_property
    def scores(self) -> list[ScoreRow]:
        return [score for run in self if run.role == "final" for score in _scores(run)]

    @cached_property
    def predictions(self) -> list[PredictionRow]:
        return [answer for run in self if run.role == "final" for answer in _predictions(run)]


def _run(row: SummaryRow, folder: Path) -> RunRow:
    cells = row.cells
    scores = [name for name in RunRow.__annotations__ if name.startswith(("val_", "test_", "train_"))]
    return RunRow(
        row.dataset,
        row.experiment,
        int(cells["seed"]),
        role="final" if row.is_final else "trial",
        recipe=cells.get("recipe", ""),
        trial=cells.get("trial", ""),
        fold=int(cells["fold"]) if cells.get("fold") else None,
        run_dir=str(folder / row.run.path),
        **{name: float(cells[name]) if cells.get(name) else None for name in scores},
    )


def _scores(run: RunRow) -> Iterator[ScoreRow]:
    folder = RunFolder(Path(run.run_dir))
    with safe_open(folder.model, "numpy") as model:
        classes = json.loads(model.metadata()["sabal"])["classes"]
    evaluation = read_json(folder.evaluation)
    for split in filter(evaluation.get, ("val", "test")):
        for measure, intervals in evaluation[split]["intervals"].items():
            values = evaluation[split][measure]
            each = (
                zip(classes, values, intervals, strict=True)
                if isinstance(values, list)
                else [(None, values, intervals)]
            )
            for label, value, (low, high) in each:
                yield ScoreRow(run.dataset, run.experiment, run.seed, split, label, measure, value, low, high)


def _predictions(run: RunRow) -> Iterator[PredictionRow]:
    with RunFolder(Path(run.run_dir)).predictions.open(newline="", encoding="utf-8") as table:
        for row in csv.DictReader(table):
            read = float if "low" in row else from_cell
            numbers = (float(row[name]) if row.get(name) else None for name in ("confidence", "low", "high"))
            about = (run.dataset, run.experiment, run.seed, from_cell(row["file"]))
            yield PredictionRow(*about, read(row["label"]), read(row["predicted"]), *numbers)
