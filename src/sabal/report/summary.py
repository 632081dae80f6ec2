"""The results as tables: a CSV file for programs, and a few lines for the terminal."""

from pathlib import Path
from typing import Any

from sabal.config.measures import MEASURES, describe, duration
from sabal.files import write_csv
from sabal.report.checks import Checks
from sabal.report.results import Results, Run
from sabal.report.standings import Standings
from sabal.report.words import as_score, choice_of, percent

_COLUMNS = (
    *("dataset", "experiment", "seed", "fold", "val_accuracy", "test_accuracy", "train_seconds"),
    *("weights_sha256", "run_dir", "data_dir", "recipe", "test_accuracy_low", "test_accuracy_high"),
    *("test_balanced_accuracy", "test_loss", "epochs", "parameters", "test_accuracy_of_one_view"),
    *("role", "trial", "val_balanced_accuracy", "val_macro_f1", "val_loss", "test_macro_f1"),
)


def write_summary(path: Path, results: Results) -> None:
    rows = (_row(run, results.plan.datasets[run.dataset]) for run in results.runs)
    write_csv(path, _COLUMNS, (map(row.get, _COLUMNS) for row in rows))


def _row(run: Run, data: Path) -> dict[str, Any]:
    """The cells, by column."""
    test = run.evaluation.test
    low, high = test.intervals.accuracy if test else (None, None)
    names = (*MEASURES, "accuracy_of_one_view")
    return {f"{split}_{name}": run.score(split, name) for split in ("val", "test") for name in names} | {
        **{name: getattr(run, name) for name in ("dataset", "experiment", "seed", "fold", "recipe")},
        "train_seconds": round(run.record.train_seconds, 3),
        "weights_sha256": run.evaluation.weights_sha256,
        "run_dir": str(run.folder.path),
        "data_dir": data,
        "test_accuracy_low": low,
        "test_accuracy_high": high,
        "epochs": round(run.record.epochs[-1].epoch, 3),
        "parameters": run.evaluation.parameters,
        "role": "final" if run.is_final else "trial",
        "trial": describe(run.values),
    }


def terminal_table(results: Results, datasets: list[Standings]) -> str:
    measure = results.plan.select_by
    rows = [("dataset", "experiment", "seeds", f"val {MEASURES[measure]}", "test accuracy", "95% interval", "training")]
    validations = {each: standings.validation_score(each) for standings in datasets for each in standings.experiments}
    for each, validation in validations.items():
        scores = (as_score(validation, measure), percent(each.mean("test")), " to ".join(map(percent, each.interval())))
        rows.append((each.dataset, each.name, str(len(each.runs)), *scores, duration(each.seconds)))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [
        "  ".join(cell.ljust(widths[i]) if i < 2 else cell.rjust(widths[i]) for i, cell in enumerate(row))
        for row in rows
    ]
    return "\n".join(lines) if results.experiments else ""


def terminal_choices(standings: Standings) -> list[str]:
    lines = [f"{each.path} chose {chosen}" for each in standings.experiments if (chosen := choice_of(each))]
    lines += [note for each in standings.experiments for note in each.notes]
    if best := standings.recommended:
        lines.append(f"Recommended, by validation {MEASURES[standings.select_by]}: results/models/{best.path}")
    return lines


def terminal_checks(checks: Checks) -> list[str]:
    lines = []
    for experiment in checks.standings.experiments:
        finish, test = experiment.first.evaluation.finish, experiment.first.test
        if threshold := finish.threshold:
            aim, label = threshold.aim, checks.standings.data.classes.index(threshold.aim.label)
            low, high = map(percent, getattr(test.intervals, aim.measure)[label])
            lines.append(
                f'{experiment.path} answers "{aim.label}" from a probability of {threshold.cut:.3g}; its test '
                f"{aim.measure} was {percent(getattr(test, aim.measure)[label])} ({low} to {high})"
            )
        lines += [f"{experiment.path}: {note}" for note in finish.notes if finish.held_out and "threshold" in note]
    name = checks.standings.name
    return lines + [
        f"{name}/{each.experiment} on {each.name}: accuracy {percent(each.mean('accuracy'))}"
        for each in checks.externals
    ]
