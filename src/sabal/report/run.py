"""The report stage."""

from pathlib import Path

from sabal.errors import SabalError
from sabal.files import write_json, write_text
from sabal.jobs import Task
from sabal.report.html import render
from sabal.report.labelled import join_shards, table_of
from sabal.report.results import Results
from sabal.report.summary import terminal_table, write_summary


def report(task: Task, threads: int) -> None:
    folder = Path(task["folder"])
    (folder / "outcome.json").unlink(missing_ok=True)
    results = Results.gather(task["plan"])
    labelled, outdated = [], []
    for name, entry in task["plan"]["collections"].items():
        try:
            labelled.append(join_shards(name, entry, folder))
        except SabalError as error:
            results.failures.append(f"predict {name}: {error}")
            outdated.append(table_of(name))
    write_summary(folder / "summary.csv", results)
    write_text(folder / "report.html", render(results, labelled))
    lines = [terminal_table(results), *(f"Predictions: results/{each.file}" for each in labelled)]
    outcome = {
        "results": "\n\n".join(lines),
        "files": ["report.html", "summary.csv", *(each.file for each in labelled)],
        "outdated": outdated,
        "failures": results.failures,
    }
    write_json(folder / "outcome.json", outcome)
