"""Finding the models of the study in the current folder, through its summary."""

import csv
from pathlib import Path

from sabal.errors import SabalError, suggest
from sabal.records.folders import RESULTS, RunFolder

_SUMMARY = RESULTS / "summary.csv"


def is_config_newer() -> bool:
    config = Path("config.yaml")
    return config.exists() and config.stat().st_mtime > _SUMMARY.stat().st_mtime


def summary_rows(summary: Path = _SUMMARY) -> list[dict[str, str]]:
    """The user may have saved this file from a spreadsheet. Rows that no longer name a run are passed over."""
    lines = summary.read_text(encoding="utf-8-sig", errors="replace").splitlines() if summary.exists() else []
    columns = ("dataset", "experiment", "seed", "run_dir")
    return [row for row in csv.DictReader(lines) if all(row.get(column) for column in columns)]


def find_model(name: str) -> Path:
    """`name` is a model file, a run's folder, or experiment or dataset/experiment, for its final model."""
    for file in (Path(name), RunFolder(Path(name)).model):
        if file.is_file():
            return file
    rows = [row for row in summary_rows() if row.get("role") != "trial"]
    if not rows:
        raise SabalError(f'"{name}" is not a model file or a run\'s folder, and this folder has no finished study')
    named = [row for row in rows if name in (row["experiment"], f"{row['dataset']}/{row['experiment']}")]
    if not named:
        advice = suggest(name, (row["experiment"] for row in rows))
        raise SabalError(f'"{name}" is not a model file, a run\'s folder or a finished experiment; {advice}')
    if len(datasets := dict.fromkeys(row["dataset"] for row in named)) > 1:
        raise SabalError(f'"{name}" ran on several datasets; give one of {", ".join(f"{d}/{name}" for d in datasets)}')
    return RunFolder(Path(named[0]["run_dir"])).model
