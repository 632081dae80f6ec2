"""The tables of a dataset's classes, and of scores on other images and on parts of its own."""

import math

from sabal.config.measures import MEASURES, SHARE
from sabal.report import pictures, table
from sabal.report.audit import Audit
from sabal.report.checks import Checks
from sabal.report.checks import Column as Metadata
from sabal.report.standings import Standings
from sabal.report.table import Cell, Column, Picture, Table, text_column


def classes(standings: Standings, audit: Audit, most_pictures: int) -> Table:
    data, noun = standings.data, standings.task.noun
    counts, samples = data.record.counts, pictures.samples(data, most_pictures)
    rows = [
        [
            Cell(name),
            *map(table.count, sizes),
            Cell(pictures=[Picture(pictures.thumbnail(data, row), audit.label(row)) for row in shown]),
        ]
        for name, shown, *sizes in zip(data.classes, samples, counts.train, counts.val, counts.test, strict=True)
    ]
    columns = [text_column(noun.capitalize()), *map(Column, ("Training", "Validation", "Test"))]
    columns.append(Column("What the network sees", is_text=True, is_saved=False))
    caption = f"The images of {standings.name}, by {noun} and split."
    return Table(f"{standings.name} classes", caption, columns, rows, style="classes")


def externals(checks: Checks) -> Table:
    task, rows = checks.standings.task, []
    names = list(dict.fromkeys([task.headline, task.fair]))
    for each in checks.externals:
        first, images = each.seeds[0], each.seeds[0].scores.images
        rows.append(
            [
                Cell(each.name),
                Cell(each.experiment),
                table.count(images),
                *(table.estimate(MEASURES[name], each.mean(name), each.interval(name), images) for name in names),
                table.score(SHARE, None if first.unfamiliar is None else first.unfamiliar / images),
            ]
        )
    titles = ["Images", *(MEASURES[name].title for name in names), "Unfamiliar"]
    caption = "Scores on the external sets, as means over any seeds, with 95% intervals."
    columns = [text_column("Set"), text_column("Experiment"), *map(Column, titles)]
    return Table(f"{checks.standings.name} external sets", caption, columns, rows)


def subgroups(standings: Standings, column: Metadata) -> Table:
    measure, run, rows = MEASURES[standings.task.by_image], standings.ranked[0].first, []
    for each in column.subgroups:
        value, (low, high) = column.values[each.value], each.interval
        rows.append(
            [
                Cell(value or "(blank)", value, tags=["differs"] if each.differs else []),
                table.count(each.images),
                table.estimate(measure, each.score, None if math.isnan(low) else (low, high), each.images),
            ]
        )
    columns = [text_column(column.name), Column("Test images"), Column(measure.title)]
    caption = (
        f"The test {measure.words} of {run.experiment} with seed {run.seed}, by {column.name}, with 95% intervals."
    )
    return Table(f"{standings.name} by {column.name}", caption, columns, rows)
