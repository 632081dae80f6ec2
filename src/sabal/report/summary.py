"""The results as tables: a CSV file for programs, and a few lines for the terminal."""

from pathlib import Path
from typing import Any

from sabal.config.measures import MEASURES, SHARE, describe, duration
from sabal.files import write_csv
from sabal.records.evaluations import ClassScores
from sabal.report.checks import Checks
from sabal.report.findings import Finding
from sabal.report.results import Results, Run
from sabal.report.standings import Standings
from sabal.report.subject import Subject
from sabal.report.words import choice_of, interval_or_need

_MOST_FINDINGS = 6
_COLUMNS = (
    *("dataset", "experiment", "seed", "fold", "val_accuracy", "test_accuracy", "train_seconds"),
    *("weights_sha256", "run_dir", "data_dir", "recipe", "test_accuracy_low", "test_accuracy_high"),
    *("test_balanced_accuracy", "test_loss", "epochs", "parameters", "test_accuracy_of_one_view"),
    *("role", "trial", "val_balanced_accuracy", "val_macro_f1", "val_loss", "test_macro_f1"),
    *("val_mean_ap", "test_mean_ap", "test_exact_match", "val_mae", "test_mae", "test_rmse", "test_r2"),
)


def write_summary(path: Path, results: Results) -> None:
    rows = (_row(run, results.plan.datasets[run.dataset].folder) for run in results.runs)
    write_csv(path, _COLUMNS, (map(row.get, _COLUMNS) for row in rows))


def _row(run: Run, data: Path) -> dict[str, Any]:
    """The cells, by column."""
    test = run.evaluation.test
    low, high = test.intervals.accuracy if isinstance(test, ClassScores) else (None, None)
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


def terminal_tables(datasets: list[Standings]) -> list[str]:
    """One for the datasets that are judged alike."""
    tables: dict[tuple[str, ...], list[tuple[str, ...]]] = {}
    for standings in datasets:
        chosen_by, measure = MEASURES[standings.select_by], MEASURES[standings.measure]
        others = standings.quoted[1:]
        header: tuple[str, ...] = (
            "dataset",
            "experiment",
            "seeds",
            f"val {chosen_by.words}",
            f"test {measure.words}",
            "95% interval",
        )
        header += (*(f"test {MEASURES[name].words}" for name in others), "training")
        for each in standings.experiments:
            value = each.mean("test", standings.measure) or 0
            interval = interval_or_need(measure, value, each.interval(standings.measure), *standings.test_sample)
            scores = [chosen_by.text(standings.validation_score(each)), measure.text(value)]
            scores.append(interval.removeprefix("an interval "))
            scores += [MEASURES[name].text(each.mean("test", name)) for name in others]
            row = (each.dataset, each.name, str(len(each.runs)), *scores, duration(each.seconds))
            tables.setdefault(header, [header]).append(row)
    return [line for rows in tables.values() for line in (*_aligned(rows), "")]


def _aligned(rows: list[tuple[str, ...]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(cell.ljust(widths[i]) if i < 2 else cell.rjust(widths[i]) for i, cell in enumerate(row))
        for row in rows
    ]


def terminal_findings(dataset: str, findings: list[Finding]) -> list[str]:
    lines = [f"{dataset}: {each.text} {each.advice} {each.lines}".strip() for each in findings[:_MOST_FINDINGS]]
    more = len(findings) - len(lines)
    return lines + ([f"{dataset}: the report has {more:,} more such findings."] if more else [])


def terminal_choices(subject: Subject) -> list[str]:
    standings = subject.standings
    lines = [f"{each.path} chose {chosen}" for each in standings.experiments if (chosen := choice_of(each))]
    lines += [note for each in standings.experiments for note in each.notes]
    if (best := standings.recommended) and subject.is_usable:
        lines.append(f"Recommended, by validation {MEASURES[standings.select_by].words}: results/models/{best.path}")
    return lines


def terminal_checks(checks: Checks) -> list[str]:
    lines = []
    for experiment in checks.standings.experiments:
        finish, test = experiment.first.evaluation.finish, experiment.first.test
        if threshold := finish.threshold:
            aim, label = threshold.aim, checks.standings.data.classes.index(threshold.aim.label)
            value, ends = test.by_class(aim.measure)[label]
            interval = interval_or_need(SHARE, value or 0, ends)
            lines.append(
                f'{experiment.path} answers "{aim.label}" from a probability of {threshold.cut:.3g}; its test '
                f"{aim.measure} was {SHARE.text(value)} ({interval})"
            )
        lines += [f"{experiment.path}: {note}" for note in finish.notes if finish.held_out and "threshold" in note]
    name, headline = checks.standings.name, checks.standings.task.headline
    measure = MEASURES[headline]
    return lines + [
        f"{name}/{each.experiment} on {each.name}: {measure.words} {measure.text(each.mean(headline))}"
        for each in checks.externals
    ]
