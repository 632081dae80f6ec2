"""What the report is told about a study. Its folder is named by a hash of this."""

import json
import os
import shlex
from pathlib import Path
from typing import Any

from sabal.errors import without_secrets
from sabal.files import read_json
from sabal.planning.code import Code
from sabal.records.folders import DataFolder
from sabal.planning.runs import PlannedRun
from sabal.planning.shards import Collection
from sabal.config.study import MACHINE_SETTINGS, Study


def report_plan(
    study: Study,
    code: Code,
    packed: dict[str, DataFolder],
    runs: list[PlannedRun],
    final: list[PlannedRun],
    collections: list[Collection],
    failures: list[str],
) -> dict[str, Any]:
    """`final` are the runs that their experiments' names stand for. Of an experiment's runs, they are listed first."""
    chosen = {run.name for run in final}
    places = {pair: place for place, pair in enumerate(study.pairs())}
    return {
        "config": study.document.path.name,
        "command": _command(study),
        "code": code.key,
        "evaluation": code.key_of("sabal.stages.evaluate"),
        "seeds": len(study.config.seeds),
        "select_by": study.config.select_by,
        "baseline": study.config.baseline,
        "datasets": {name: str(data.path) for name, data in packed.items()},
        "runs": [
            {key: getattr(run, key) for key in ("name", "dataset", "experiment", "seed", "fold", "is_trial")}
            | {"recipe": run.trial.entry.recipe, "values": run.trial.values, "is_final": run.name in chosen}
            | {"trial": run.trial.number, "select_by": study.select_by(run.experiment), "folder": str(run.folder.path)}
            for run in sorted(runs, key=lambda run: (places[run.dataset, run.experiment], run.name not in chosen))
        ],
        "collections": dict.fromkeys(study.config.predict)
        | {each.name: {"run": each.run.name, "shards": list(map(str, each.shards))} for each in collections},
        "failures": failures,
    }


def is_current(report: Path, runs: list[PlannedRun]) -> bool:
    """Whether a report is whole, lists no failure and is newer than every score in it."""
    outcome = report / "outcome.json"
    if not outcome.exists() or not all((report / name).exists() for name in read_json(outcome)["files"]):
        return False
    built = outcome.stat().st_mtime
    scores = [run.folder.evaluation for run in runs]
    return not read_json(outcome)["failures"] and all(
        file.exists() and file.stat().st_mtime <= built for file in scores
    )


def _command(study: Study) -> str:
    words = ["sabal", "run"]
    if (config := os.path.relpath(study.document.path)) != "config.yaml":
        words += ["--configfile", config]
    if overrides := {name: value for name, value in study.overrides.items() if name not in MACHINE_SETTINGS}:
        words += ["--config", *(without_secrets(f"{name}={json.dumps(value)}") for name, value in overrides.items())]
    return shlex.join(words)
