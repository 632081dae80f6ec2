"""The models that a study has published, by the names in its summary."""

import csv
from dataclasses import dataclass
from pathlib import Path

from sabal.errors import SabalError, suggest
from sabal.project import RESULTS
from sabal.records.folders import RunFolder

SUMMARY = RESULTS / "summary.csv"


@dataclass(frozen=True)
class SummaryRow:
    dataset: str
    experiment: str
    is_final: bool
    run: RunFolder
    cells: dict[str, str]  # all of them, by column

    @property
    def path(self) -> str:
        return f"{self.dataset}/{self.experiment}"


def is_config_newer() -> bool:
    config = Path("config.yaml")
    return config.exists() and config.stat().st_mtime > SUMMARY.stat().st_mtime


def summary_rows(summary: Path = SUMMARY) -> list[SummaryRow]:
    """The user may have saved this file from a spreadsheet. Rows that no longer name a run are passed over."""
    lines = summary.read_text(encoding="utf-8-sig", errors="replace").splitlines(True) if summary.exists() else []
    return [
        SummaryRow(row["dataset"], row["experiment"], row.get("role") != "trial", RunFolder(Path(row["run_dir"])), row)
        for row in csv.DictReader(lines)
        if all(row.get(column) for column in ("dataset", "experiment", "seed", "run_dir"))
    ]


def find_model(name: str) -> Path:
    """`name` is a model file, a run's folder, or experiment or dataset/experiment, for its final model."""
    for file in (Path(name), RunFolder(Path(name)).model):
        if file.is_file():
            return file
    rows = [row for row in summary_rows() if row.is_final]
    if not rows:
        raise SabalError(f'"{name}" is not a model file or a run\'s folder, and this folder has no finished study')
    named = [row for row in rows if name in (row.experiment, row.path)]
    if not named:
        advice = suggest(name, (row.experiment for row in rows))
        raise SabalError(f'"{name}" is not a model file, a run\'s folder or a finished experiment; {advice}')
    if len(paths := dict.fromkeys(row.path for row in named)) > 1:
        raise SabalError(f'"{name}" ran on several datasets; give one of {", ".join(paths)}')
    return named[0].run.model
