"""The report stage."""

from pathlib import Path

from sabal.data.packed import Dataset
from sabal.errors import SabalError
from sabal.files import write_json, write_text
from sabal.runtime.jobs import Task
from sabal.report.audit import Audit, suspects_file
from sabal.report.html import render
from sabal.report.labelled import join_shards, table_of
from sabal.report.results import Results
from sabal.report.standings import Standings
from sabal.report.summary import terminal_choices, terminal_table, write_summary


def report(task: Task, threads: int) -> None:
    folder, plan = Path(task["folder"]), task["plan"]
    (folder / "outcome.json").unlink(missing_ok=True)
    results = Results.gather(plan)
    labelled, outdated = [], []
    for name, entry in plan["collections"].items():
        try:
            labelled.append(join_shards(name, entry, folder))
        except SabalError as error:
            results.failures.append(f"predict {name}: {error}")
            outdated.append(table_of(name))
    datasets, lines = [], []
    for name, place in plan["datasets"].items():
        own = [each for each in results.experiments if each.dataset == name]
        standings = Standings(name, Dataset.open(Path(place)), own, plan["select_by"], plan["baseline"])
        audit = Audit(standings.data, standings.ranked)
        audit.write_suspects(folder / suspects_file(name))
        datasets.append((standings, audit))
        lines += terminal_choices(standings)
    write_summary(folder / "summary.csv", results)
    write_text(folder / "report.html", render(results, datasets, labelled))
    lines += [
        f"Predictions: results/{each.file}" + f" ({each.counts['']:,} unreadable)" * bool(each.counts[""])
        for each in labelled
    ]
    outcome = {
        "results": "\n".join([terminal_table(results), "", *lines]).strip("\n"),
        "files": [
            "report.html",
            "summary.csv",
            *map(suspects_file, plan["datasets"]),
            *(each.file for each in labelled),
        ],
        "models": {each.path: each.first.folder.path for each in results.experiments},
        "outdated": outdated,
        "failures": results.failures,
    }
    write_json(folder / "outcome.json", outcome)
