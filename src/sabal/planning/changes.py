"""Says, before any training, what is cached, what is new, and why anything is done again."""

from collections import defaultdict
from pathlib import Path
from typing import Any

from sabal.errors import some
from sabal.files import read_json
from sabal.records.folders import RunFolder
from sabal.records.published import summary_rows
from sabal.config.measures import as_typed, describe
from sabal.planning.runs import PlannedRun

_MOST_NAMES = 3


def announce(runs: list[PlannedRun]) -> str:
    columns = ("dataset", "experiment", "seed", "fold", "trial")
    before = {tuple(row.get(name, "") for name in columns): RunFolder(Path(row["run_dir"])) for row in summary_rows()}
    cached = new = 0
    again: dict[str, list[str]] = defaultdict(list)
    for run in runs:
        earlier = before.get(
            (run.dataset, run.experiment, str(run.seed), str(run.fold or ""), describe(run.trial.values))
        )
        if run.folder.model.exists():
            cached += 1
        elif reason := _why_again(run, earlier):
            again[reason].append(run.name)
        else:
            new += 1
    redone = len(runs) - cached - new
    lines = [f"{len(runs)} run{'s' * (len(runs) != 1)}: {cached} cached, {new} new, {redone} done again"]
    for reason, names in again.items():
        lines.append(f"  {some(names, _MOST_NAMES)}: {reason}")
    return "\n".join(lines)


def _why_again(run: PlannedRun, earlier: RunFolder | None) -> str | None:
    if run.folder.saved_checkpoints():
        return "it did not finish, and resumes from its checkpoint"
    if run.folder.error.exists():
        return "it failed last time"
    if earlier is None:
        return None
    if earlier == run.folder or not earlier.record.exists():
        return "its model is no longer in results/runs"
    old, new = read_json(earlier.record)["identity"], run.identity
    reasons = [
        f"{name} changed from {as_typed(old[part].get(name))} to {as_typed(new[part].get(name))}"
        for part in ("settings", "pins")
        for name in _differing(old[part], new[part])
    ]
    if len(reasons) > _MOST_NAMES + 1:
        reasons[_MOST_NAMES:] = [f"so did {len(reasons) - _MOST_NAMES} more settings"]
    if old["data"] != new["data"]:
        reasons.append("its images, labels or split changed")
    elif old.get("fold") != new["fold"]:
        reasons.append("its folds changed")
    if files := _differing(old["code"], new["code"]):
        reasons.append(f"the code changed ({some(files, _MOST_NAMES)})")
    return "; ".join(reasons)


def _differing(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    return [name for name in old | new if old.get(name) != new.get(name)]
