"""What a study's folder must keep. `sabal clean` offers the rest."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from sabal.config.settings import PRETRAINED
from sabal.files import file_sha256
from sabal.planning.code import Code
from sabal.planning.inputs import Inputs
from sabal.planning.plan import Plan
from sabal.planning.runs import RunPlanner
from sabal.project import RESULTS
from sabal.records.folders import CODE, REPORTS, RunFolder
from sabal.records.links import linked_runs
from sabal.records.published import SummaryRow, summary_rows
from sabal.records.runs import RunRecord
from sabal.records.storage import read_record


def planned(inputs: Inputs, plan: Plan) -> Iterator[Path]:
    """What the config uses."""
    yield from (CODE / inputs.code.key, *filter(None, [plan.report]))
    for dataset in plan.datasets.values():
        yield dataset.preprocess.output
        yield from (work.output.parent for work in [dataset.download] if work)
        yield from (packed.folder.path for packed in [dataset.packed] if packed)
    yield from (work.output.parent for work in plan.checks.downloads)
    planner = RunPlanner(inputs)
    for experiment in plan.experiments:
        for trial in experiment.trials:
            yield from (CODE / code.key for code in trial.own_code.values())
            if network := trial.network.work:
                yield from filter(None, [network.record, network.weights])
            if trial.settings.is_partly_frozen:
                yield from inputs.study.cache.glob("features/*")
        # After any trial's folds, and not only today's best: which one wins can change without any training.
        refits = [run for runs in experiment.tried if runs for run in planner.refits(runs)]
        yield from (
            folder.path
            for run in experiment.first_runs + experiment.refits + refits
            for folder in (run.folder, run.trained_in)
        )
    yield from (shard for collection in plan.collections for shard in collection.shards)


def named_in_config(inputs: Inputs) -> Iterator[Path]:
    """An experiment may start from one of the study's own models, and a source may lie anywhere."""
    study = inputs.study
    places = [trial.entry.weights for trials in study.trials.values() for trial in trials]
    places += [each.source for each in study.config.datasets.values()]
    places += [other.source for each in study.config.datasets.values() for other in each.external.values()]
    places += [each.source for each in study.config.predict.values()]
    places += [str(table) for name in study.config.datasets for table in study.packing(name).tables]
    places += [study.config.image, study.config.mirror]
    yield from (Path(study.locate(place)) for place in places if place and place != PRETRAINED)


def published() -> Iterator[Path]:
    """What the report, the summary and results/models show now, whichever config or options made them."""
    yield from _of_rows(summary_rows())
    yield from (run.path for run in linked_runs("models").values())
    if (page := RESULTS / "report.html").exists():
        same = file_sha256(page)
        for copy in REPORTS.glob("*/report.html"):
            if file_sha256(copy) == same:
                yield from (copy.parent, *_of_rows(summary_rows(copy.with_name("summary.csv"))))


def last_finished(plan: Plan) -> Iterator[Path]:
    """For an experiment that has no finished model as it now stands, the last one that it had, with its report."""
    lacking = {each.path for each in plan.experiments if not any(run.model_sha256 for run in each.final)}
    for summary in reversed(summaries()) if lacking else ():
        rows = [row for row in summary_rows(summary) if row.path in lacking and row.run.model.exists()]
        if final := {row.path for row in rows if row.is_final}:
            lacking -= final
            yield from (summary.parent, *_of_rows(rows))


def summaries() -> list[Path]:
    """Of every report that is stored, oldest first."""
    return sorted(REPORTS.glob("*/summary.csv"), key=lambda file: file.stat().st_mtime)


def record_of(run: RunFolder) -> RunRecord | None:
    with suppress(FileNotFoundError, ValueError):
        return read_record(RunRecord, run.record)
    return None


def is_of_earlier_version(run: RunFolder, code: Code) -> bool:
    """Whether it is a finished model that training again would not bring back."""
    if not (record := record_of(run)):
        return run.has_weights
    identity = record.identity
    today = code.of_weights(identity.settings, bool(identity.fold))
    return not (today.items() <= identity.code.items() and code.pins(identity.settings) == identity.pins)


def _of_rows(rows: list[SummaryRow]) -> Iterator[Path]:
    for row in rows:
        yield from (row.run.path, Path(row.cells.get("data_dir") or row.run.path))
