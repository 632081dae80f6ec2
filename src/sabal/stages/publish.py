"""The last step of every invocation. It imports little, since a rerun with nothing to do waits for it."""

import shutil
import sys
from pathlib import Path

from sabal.files import read_json, replacing, wait_for
from sabal.records.links import set_links


def publish(folder: Path, results: Path) -> bool:
    """Copies a finished report to `results` and prints its outcome. False if anything failed."""
    error = folder / "error.txt"
    wait_for(lambda: (folder / "outcome.json").exists() or error.exists())
    if not (folder / "outcome.json").exists():
        cause = error.read_text("utf-8") if error.exists() else "it could not even record why; is the disk full?"
        print(f"The report could not be built: {cause}", file=sys.stderr)
        return False
    outcome = read_json(folder / "outcome.json")
    if outcome["files"]:
        for name in outcome["files"]:
            with replacing(results / name) as copy:
                shutil.copyfile(folder / name, copy)
        set_links("models", {name: Path(run) for name, run in outcome["models"].items()})
        for name in outcome["outdated"]:  # an earlier model's answers; its own report's folder still has them
            (results / name).unlink(missing_ok=True)
        print(f"\n{outcome['results']}\n\nReport: {(results / 'report.html').absolute()}", flush=True)
    for failure in outcome["failures"]:
        print(f"\nFailed: {failure}", file=sys.stderr)
    return not outcome["failures"]
