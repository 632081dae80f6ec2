"""Says, before any work starts, what is cached, what is new, and why anything is done again."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress

from sabal.config.measures import as_typed
from sabal.errors import some
from sabal.planning.plan import Plan
from sabal.planning.runs import PlannedRun
from sabal.records.folders import RunFolder
from sabal.records.links import linked_runs
from sabal.records.runs import Identity, RunRecord
from sabal.records.storage import read_record
from sabal.records.work import Evaluate, FindLookAlikes, PrepareNetwork, Preprocess, Report, ScoreExternal

_MOST_NAMES = 3


def preparations(plan: Plan) -> Iterator[str]:
    if datasets := [work.name.removeprefix("dataset ") for work in plan.work if isinstance(work, Preprocess)]:
        yield f"To pack: {', '.join(datasets)}."
    if networks := [work.name.removeprefix("network ") for work in plan.work if isinstance(work, PrepareNetwork)]:
        yield f"To fetch and try: {some(dict.fromkeys(networks))}."


def training(runs: list[PlannedRun]) -> Iterator[str]:
    untrained = [run for run in runs if not run.model_sha256]
    earlier = linked_runs("tensorboard") if untrained else {}  # every run of the last invocation has a link there
    again: dict[str, list[str]] = defaultdict(list)
    for run in untrained:
        if reason := _why_again(run, earlier.get(run.name)):
            again[reason].append(run.name)
    redone = sum(map(len, again.values()))
    counts = f"{len(runs) - len(untrained)} cached, {len(untrained) - redone} new, {redone} done again"
    yield f"{len(runs)} {'run' if len(runs) == 1 else 'runs'}: {counts}"
    yield from (f"  {some(names, _MOST_NAMES)}: {reason}" for reason, names in again.items())


def the_rest(plan: Plan, run_count: int) -> Iterator[str]:
    """For a dry run."""
    if unknown := [each.path for each in plan.experiments if not each.is_known and plan.is_preparing]:
        yield f"Of the study's {run_count:,} runs, those of {some(unknown)} can be looked up only after that."
    trained = {run.key for run in plan.runs if run.model_sha256}
    if scored := [work.name for work in plan.work if isinstance(work, Evaluate) and work.needs[0] in trained]:
        yield f"To evaluate without training: {some(scored)}."
    if checks := [work.name for work in plan.work if isinstance(work, FindLookAlikes | ScoreExternal)]:
        yield f"To check: {some(checks)}."
    for collection in plan.collections:
        if collection.work:
            yield f"To label: {sum(len(work.files) for work in collection.work):,} files of {collection.name}."
    if plan.report is None and not plan.is_preparing:
        yield "What follows the trials is known once they are scored."
    elif any(isinstance(work, Report) for work in plan.work):
        yield "To build: the report."
    elif not plan.work:
        yield "There is nothing to do."


def _why_again(run: PlannedRun, earlier: RunFolder | None) -> str | None:
    folder = run.trained_in
    if folder.saved_checkpoints():
        return "it did not finish, and resumes from its checkpoint"
    if folder.error.exists():
        return "it failed last time"
    if folder.has_weights or folder.training_seal.exists():
        return "a file of it is missing or damaged"
    if earlier is None:
        return None
    with suppress(FileNotFoundError, ValueError):
        return "; ".join(_differences(read_record(RunRecord, earlier.record).identity, run.identity)) or None
    return "it has no model in results/runs"


def _differences(old: Identity, new: Identity) -> list[str]:
    before, now = old.settings.model_dump() | old.pins, new.settings.model_dump() | new.pins
    reasons = [
        f"{name} changed from {as_typed(before[name])} to {as_typed(now[name])}"
        for name in _differing(before, now)
        if name in before and name in now
    ]
    if len(reasons) > _MOST_NAMES + 1:
        reasons[_MOST_NAMES:] = [f"so did {len(reasons) - _MOST_NAMES} more settings"]
    if not any(old.code.get(name) == meaning for name, meaning in new.code.items()):
        return [*reasons, "sabal has been upgraded"]  # and with it the way in which the rest is named
    if old.data != new.data:
        reasons.append("its images, labels or split changed")
    elif old.fold != new.fold:
        reasons.append("its folds changed")
    if old.settings == new.settings and (old.weights_sha256, old.network) != (new.weights_sha256, new.network):
        reasons.append("its starting weights changed")
    files = [name for name in _differing(old.code, new.code) if (name in old.code and name in new.code) or not reasons]
    return [*reasons, f"the code changed ({some(files, _MOST_NAMES)})"] if files else reasons


def _differing(old: Mapping[str, object], new: Mapping[str, object]) -> list[str]:
    return [name for name in {**old, **new} if old.get(name) != new.get(name)]
