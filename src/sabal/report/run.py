"""The report stage."""

from pathlib import Path

from sabal.files import write_json, write_text
from sabal.jobs import Task
from sabal.report.html import render
from sabal.report.results import Results
from sabal.report.summary import terminal_table, write_summary


def report(task: Task, threads: int) -> None:
    folder = Path(task["folder"])
    (folder / "outcome.json").unlink(missing_ok=True)
    results = Results.gather(task["plan"])
    write_summary(folder / "summary.csv", results)
    write_text(folder / "report.html", render(results))
    write_json(folder / "outcome.json", {"results": terminal_table(results), "failures": results.failures})
