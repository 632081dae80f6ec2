"""The tables that compare experiments, and those that say how each was made."""

from collections.abc import Mapping

from sabal.config.measures import MEASURES, SHARE, as_typed, duration
from sabal.records.runs import Allocation
from sabal.report import table
from sabal.report.audit import Audit
from sabal.report.findings import Finding
from sabal.report.results import Experiment, Results, Run, Runs
from sabal.report.standings import Standings
from sabal.report.table import Cell, Column, Table, text_column
from sabal.report.words import counted, gap, judgement

Anchors = Mapping[Experiment, str]


def comparison(standings: Standings, anchors: Anchors, findings: list[Finding], recommended: bool) -> Table:
    chosen_by, reference, rows = MEASURES[standings.select_by], standings.reference, []
    differences = _differences(standings)
    for experiment in standings.ranked:
        tags = [each.kind for each in findings if each.experiment == experiment.name]
        if recommended and experiment is standings.recommended:
            tags.insert(0, "recommended")
        is_apart = experiment.machines != reference.machines or len(experiment.machines) > 1
        link = anchors.get(experiment, "")
        rows.append(
            [
                Cell(experiment.name + (" †" if is_apart else ""), experiment.name, tags=tags, link=link),
                table.score(chosen_by, standings.validation_score(experiment)),
                *(_tested(standings, experiment, name, name == standings.measure) for name in standings.quoted),
                *([differences[experiment]] if differences else []),
                _seconds(experiment),
            ]
        )
    columns = [text_column("Experiment"), Column(f"Validation {chosen_by.words}")]
    columns += [Column(f"Test {MEASURES[name].words}") for name in standings.quoted]
    if differences:
        columns.append(text_column(f"Test {MEASURES[standings.measure].words} against {reference.name}"))
    guess = [_guess(standings), Cell(), *_guessed(standings, standings.quoted)]
    columns.append(Column("Seconds of training"))
    caption = f"The experiments on {standings.name}{_over_seeds(standings)}, with 95% intervals."
    return Table(f"{standings.name} comparison", caption, columns, rows, [_filled(guess, columns)], "comparison")


def test_scores(standings: Standings, audit: Audit, anchors: Anchors) -> Table:
    task, ranked = standings.task, standings.ranked
    headline, by_image = MEASURES[task.headline], MEASURES[task.by_image]
    columns = {
        text_column("Experiment"): [Cell(each.name, link=anchors.get(each, "")) for each in ranked],
        text_column("Recipe"): [Cell(each.first.recipe) for each in ranked],
        Column("Seeds"): [table.count(len(each.runs)) for each in ranked],
    }
    for name in task.overall:
        columns[Column(MEASURES[name].title)] = [_tested(standings, each, name) for each in ranked]
    if any(len(each.runs) > 1 for each in ranked):
        spreads = [table.score(headline, each.spread("test", task.headline)) for each in ranked]
        columns[Column(f"Spread of {headline.words} over seeds")] = spreads
    if any(each.first.evaluation.views > 1 for each in ranked):
        alone = [table.score(headline, each.mean("test", f"{task.headline}_of_one_view")) for each in ranked]
        columns[Column(f"{headline.title} from one view")] = alone
    if audit.leaked["test"].any():
        clean = [table.score(by_image, audit.score_without_leaks(each)) for each in ranked]
        columns[Column(f"{by_image.title} without leaks")] = clean
    if "loss" in task.scored:
        columns[Column("Log loss")] = [table.score(MEASURES["loss"], each.mean("test", "loss")) for each in ranked]
    columns[Column("Parameters")] = [table.count(each.first.evaluation.parameters) for each in ranked]
    guess = _filled([_guess(standings), Cell(), Cell(), *_guessed(standings, list(task.overall))], list(columns))
    images = counted(standings.data.record.images[2], "test image")
    caption = f"Scores on the {images} of {standings.name}{_over_seeds(standings)}, with 95% intervals."
    return Table(f"{standings.name} test scores", caption, list(columns), _rows(columns), [guess])


def trials(standings: Standings, experiment: Experiment) -> Table:
    tried, name = experiment.trials, experiment.first.select_by
    measure, over = MEASURES[name], "folds and seeds" if tried[0].folds else "seeds"
    columns = {
        Column(f"Validation {measure.words}"): [table.score(measure, each.mean("val", name), True) for each in tried]
    }
    if len(tried[0].runs) > 1:
        columns[Column(f"Spread over {over}")] = [table.score(measure, each.spread("val", name)) for each in tried]
    for setting in experiment.first.values:
        columns[text_column(setting)] = [Cell(as_typed(each.first.values[setting])) for each in tried]
    for other in (each for each in standings.task.scored if each != name):
        scores = [table.score(MEASURES[other], each.mean("val", other)) for each in tried]
        columns[Column(f"Validation {MEASURES[other].words}")] = scores
    columns[Column(f"Seconds for each {'fold' if tried[0].folds else 'seed'}")] = list(map(_seconds, tried))
    chosen = next((at for at, each in enumerate(tried) if each.first.trial == experiment.first.trial), None)
    caption = f"The trials of {experiment.name}, as means over {over}. The star is the chosen one."
    return Table(f"{experiment.path} trials", caption, list(columns), _rows(columns), chosen=chosen)


def candidates(experiment: Experiment) -> Table:
    name, tried = experiment.first.select_by, sorted(experiment.trials, key=lambda runs: runs.first.trial)
    measure, start, rows = MEASURES[name], tried[0].mean("val", name) or 0, list[list[Cell]]()
    for runs in (*tried, experiment):
        value, is_whole = runs.mean("val", name) or 0, runs is experiment
        rows.append(
            [
                Cell("The finished model" if is_whole else "".join(runs.first.values.values())),
                table.score(measure, value, True),
                table.number(value - start, gap(measure, value - start, "+")) if rows else Cell(),
                Cell() if is_whole else table.number(share := experiment.share_of(runs), SHARE.text(share, 0)),
                _seconds(runs),
            ]
        )
    titles = [f"Validation {measure.words}", "Change from the first", f"Share of seed {experiment.first.seed}'s model"]
    columns = [text_column("Network"), *map(Column, [*titles, "Seconds of training"])]
    caption = f"The networks that {experiment.name} tried" + (", as means over seeds." if experiment.runs[1:] else ".")
    return Table(f"{experiment.path} networks tried", caption, columns, rows, chosen=len(tried))


def layers(experiment: Experiment) -> Table:
    found = experiment.first.evaluation.layers
    rows = [
        [Cell(each.name), Cell(each.kind), Cell(" × ".join(map(str, each.shape))), table.count(each.parameters)]
        for each in found
    ]
    columns = [text_column("Name"), text_column("Layer"), Column("Output shape"), Column("Parameters")]
    total = [Cell("The whole model"), Cell(), Cell(), table.count(experiment.first.evaluation.parameters)]
    whose = "the leading network of " if experiment.first.record.members else ""
    return Table(f"{experiment.path} layers", f"The layers of {whose}{experiment.name}.", columns, rows, [total])


def runs(results: Results, datasets: list[Standings]) -> Table:
    headlines = {standings.name: standings.task.headline for standings in datasets}
    rows = [
        [
            Cell(run.name, note=str(run.folder.path)),
            Cell((measure := MEASURES[headlines[run.dataset]]).words),
            table.score(measure, run.score("val", headlines[run.dataset])),
            table.score(measure, run.score("test", headlines[run.dataset]) if run.is_final else None),
            Cell(lines=_hashes(run)),
            Cell(lines=[line for place in run.record.allocations for line in _place(place)]),
        ]
        for run in results.runs
    ]
    columns = [text_column("Run"), text_column("Score"), Column("Validation"), Column("Test")]
    columns += [text_column("Hashes"), text_column("Trained on")]
    return Table("runs", "Every run, with what it was made from and where.", columns, rows, style="provenance")


def _hashes(run: Run) -> list[str]:
    return [
        f"weights {run.evaluation.weights_sha256[:16]}",
        f"data {run.record.identity.data}",
        f"code {run.record.code}",
    ]


def _place(place: Allocation) -> list[str]:
    parts = [
        (f"{place.ranks} × " if place.ranks > 1 else "") + place.hardware,
        place.precision,
        "compiled" if place.compiled else "",
        counted(place.threads, "thread"),
        duration(place.seconds),
        "shared with other runs" if place.runs_at_once > 1 else "",
    ]
    lines = [
        ", ".join(filter(None, parts)),
        *(why[0].upper() + why[1:] for why in (place.speedups.dropped if place.speedups else ())),
        f"Slurm job {place.job} on {place.node}" if place.job else "",
        f"image {place.image[:16]}" if place.image else "",
        ", ".join(f"{name} {version}" for name, version in place.versions.items()),
    ]
    return list(filter(None, lines))


def _differences(standings: Standings) -> dict[Experiment, Cell]:
    measure, found = MEASURES[standings.measure], standings.differences
    reach = max((max(each.high, -each.low) for each in found.values() if not each.lacks), default=1) or 1
    cells = {standings.reference: Cell("the reference", 0)} if found else {}
    for experiment, each in found.items():
        places = {"low": each.low, "value": each.value, "high": each.high}
        bar = "".join(f"--{end}:{0.5 + place / reach / 2:.1%};" for end, place in places.items())
        ends = f"{gap(measure, each.low, '+', unit=False)} to {gap(measure, each.high, '+')}"
        cells[experiment] = Cell(
            judgement(each, measure),
            each.value,
            (each.low, each.high),
            note=gap(measure, each.value, "+") if each.lacks else ends,
            bar="" if each.lacks else bar,
            is_strong=each.is_clear,
        )
    return cells


def _tested(standings: Standings, experiment: Experiment, name: str, is_strong: bool = False) -> Cell:
    value, ends = experiment.mean("test", name), experiment.interval(name)
    return table.estimate(MEASURES[name], value, ends, *standings.test_sample, is_strong)


def _guess(standings: Standings) -> Cell:
    words = standings.guess_in_words
    return Cell(f"Always answering “{words if len(words) <= 30 else words[:29] + '…'}”")


def _guessed(standings: Standings, names: list[str]) -> list[Cell]:
    return [table.score(MEASURES[name], standings.guessing[name]) for name in names]


def _over_seeds(standings: Standings) -> str:
    return ", as means over seeds" if any(len(each.runs) > 1 for each in standings.ranked) else ""


def _seconds(runs: Runs) -> Cell:
    return table.number(round(runs.seconds, 3), f"{runs.seconds:,.1f}" + (" ‡" if runs.shared_a_card else ""))


def _filled(cells: list[Cell], columns: list[Column]) -> list[Cell]:
    return cells + [Cell()] * (len(columns) - len(cells))


def _rows(columns: dict[Column, list[Cell]]) -> list[list[Cell]]:
    return list(map(list, zip(*columns.values(), strict=True)))
