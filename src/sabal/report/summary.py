"""The results as tables: a CSV file for programs, and a few lines for the terminal."""

from pathlib import Path

from sabal.files import write_csv
from sabal.report.results import Results

_COLUMNS = (
    *("dataset", "experiment", "seed", "fold", "val_accuracy", "test_accuracy", "train_seconds"),
    *("weights_sha256", "run_dir", "data_dir", "recipe", "test_accuracy_low", "test_accuracy_high"),
    *("test_balanced_accuracy", "test_loss", "epochs", "parameters", "test_accuracy_of_one_view"),
)


def write_summary(path: Path, results: Results) -> None:
    rows = (
        (
            *(experiment.dataset, experiment.name, run.seed, None, run.score("val"), run.score("test")),
            round(run.record["train_seconds"], 3),
            run.evaluation["weights_sha256"],
            str(run.folder),
            results.plan["datasets"][experiment.dataset],
            experiment.recipe,
            *run.evaluation["test"]["interval"],
            *(run.score("test", "balanced_accuracy"), run.score("test", "loss")),
            round(run.record["epochs"][-1]["epoch"], 3),
            run.evaluation["parameters"],
            run.evaluation["test_accuracy_of_one_view"],
        )
        for experiment in results.experiments
        for run in experiment.runs
    )
    write_csv(path, _COLUMNS, rows)


def percent(share: float | None) -> str:
    return "–" if share is None else f"{share:.2%}"


def duration(seconds: float) -> str:
    if seconds < 600:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def terminal_table(results: Results) -> str:
    rows = [("dataset", "experiment", "seeds", "validation", "test", "95% interval", "training")]
    for each in results.experiments:
        scores = (percent(each.mean("val")), percent(each.mean("test")), " to ".join(map(percent, each.interval)))
        rows.append((each.dataset, each.name, str(len(each.runs)), *scores, duration(each.seconds)))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [
        "  ".join(cell.ljust(widths[i]) if i < 2 else cell.rjust(widths[i]) for i, cell in enumerate(row))
        for row in rows
    ]
    return "\n".join(lines) if results.experiments else ""
