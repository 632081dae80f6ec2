"""The report stage."""

from sabal.data.packed import Dataset
from sabal.errors import SabalError
from sabal.files import write_text
from sabal.records.exhibits import ARCHIVE
from sabal.records.outcome import Outcome
from sabal.records.seals import write_seal
from sabal.records.work import Allotment, Report
from sabal.report.audit import Audit, suspects_file
from sabal.report.checks import Checks, look_alikes_file
from sabal.report.exhibits import Exhibits
from sabal.report.html import render
from sabal.report.labelled import join_shards, table_of
from sabal.report.results import Results
from sabal.report.standings import Standings
from sabal.report.subject import Subject
from sabal.report.summary import terminal_checks, terminal_choices, terminal_findings, terminal_tables, write_summary


def report(work: Report, allotment: Allotment) -> None:
    folder, plan = work.folder, work.plan
    for file in (work.output, Outcome.file_in(folder)):
        file.unlink(missing_ok=True)
    results = Results.gather(plan)
    labelled, outdated = [], []
    for collection in plan.collections:
        try:
            labelled.append(join_shards(collection, folder))
        except SabalError as error:
            results.failures.append(f"predict {collection.name}: {error}")
            outdated.append(table_of(collection.name))
    subjects, lines, tables, used = [], [], [], []
    for name, listed in plan.datasets.items():
        own = [each for each in results.experiments if each.dataset == name]
        standings = Standings(name, Dataset.open(listed.folder), own, listed, plan.baseline)
        audit = Audit(standings.data, standings.ranked)
        audit.write_suspects(folder / suspects_file(name))
        checks = Checks(standings, plan)
        if checks.look_alikes:
            checks.write_look_alikes(folder / look_alikes_file(name))
            tables.append(look_alikes_file(name))
        results.failures.extend(checks.failures())
        used += checks.files()
        subjects.append(subject := Subject(standings, audit, checks))
        lines += terminal_choices(subject) + terminal_checks(checks) + terminal_findings(name, subject.diagnoses)
    write_summary(folder / "summary.csv", results)
    exhibits = Exhibits()
    write_text(folder / "report.html", render(results, subjects, labelled, exhibits))
    exhibits.write(folder / ARCHIVE)
    for each in labelled:
        unreadable = f" ({each.counts['']:,} unreadable)" if each.counts[""] else ""
        lines.append(f"Predictions: results/{each.file}{unreadable}")
    outcome = Outcome(
        failures=results.failures,
        text="\n".join([*terminal_tables([subject.standings for subject in subjects]), *lines]).strip("\n"),
        files=[
            "report.html",
            "summary.csv",
            *map(suspects_file, plan.datasets),
            *tables,
            *(each.file for each in labelled),
        ],
        models={each.path: str(each.first.folder.path) for each in results.experiments},
        left_as_is=plan.left_as_is,
        outdated=outdated,
    )
    outcome.write(folder)
    if not outcome.failures:  # a cause may pass, so a report of one is never taken from the cache
        made = [Outcome.file_in(folder), folder / ARCHIVE, *(folder / name for name in outcome.files)]
        shards = [shard for collection in plan.collections for shard in collection.shards]
        write_seal(work.output, [*made, *(run.folder.evaluation for run in results.runs), *shards, *used])
