"""The last step of every invocation. It imports little, since a rerun with nothing to do waits for it."""

import csv
import shutil
import sys
from pathlib import Path

from sabal.errors import some
from sabal.files import replacing, wait_for, write_csv
from sabal.project import RESULTS
from sabal.records.exhibits import ARCHIVE, publish_exhibits
from sabal.records.links import set_links
from sabal.records.outcome import Outcome
from sabal.records.published import SUMMARY, SummaryRow, summary_rows


def publish(folder: Path) -> bool:
    """Copies a finished report to results/ and prints its outcome. False if anything failed."""
    error = folder / "error.txt"
    wait_for(lambda: Outcome.file_in(folder).exists() or error.exists())
    if error.exists() or not Outcome.file_in(folder).exists():
        cause = error.read_text("utf-8") if error.exists() else "it could not even record why; is the disk full?"
        print(f"The report could not be built: {cause}", file=sys.stderr)
        return False
    outcome = Outcome.read(folder)
    kept = [row for row in summary_rows() if row.path in outcome.left_as_is] if outcome.left_as_is else []
    if kept and not outcome.models:
        print("\nThere is nothing new to report, so results/ is left as it was.", flush=True)
    elif outcome.files:
        _replace_published(folder, outcome, kept)
        print(f"\n{outcome.text}\n\nReport: {(RESULTS / 'report.html').absolute()}", flush=True)
        if kept:
            names = some(dict.fromkeys(row.path for row in kept))
            print(f"Not in it, and left as they were in summary.csv and results/models: {names}", flush=True)
    for failure in outcome.failures:
        print(f"\nFailed: {failure}", file=sys.stderr)
    return not outcome.failures


def _replace_published(folder: Path, outcome: Outcome, kept: list[SummaryRow]) -> None:
    for name in outcome.files:
        if name == SUMMARY.name and kept:
            with (folder / name).open(newline="", encoding="utf-8") as summary:
                header, *rows = csv.reader(summary)
            write_csv(SUMMARY, header, [*rows, *([row.cells.get(column) for column in header] for row in kept)])
        else:
            with replacing(RESULTS / name) as copy:
                shutil.copyfile(folder / name, copy)
    publish_exhibits(folder / ARCHIVE, bool(outcome.left_as_is))
    set_links("models", {name: Path(run) for name, run in outcome.models.items()}, outcome.left_as_is)
    for table in (RESULTS / name for name in outcome.outdated):  # answers that must not pass for today's
        if table.exists():
            table.replace(table.with_suffix(".earlier.csv"))
