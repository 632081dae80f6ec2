"""The planner: from a study and what is stored of it, the work to do next. `run`, `--dry-run` and `clean` use it."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from sabal.errors import ConfigError
from sabal.planning.datasets import PlannedDataset, plan_dataset
from sabal.planning.experiments import PlannedExperiment, plan_experiment
from sabal.planning.inputs import Inputs
from sabal.planning.report import plan_report
from sabal.planning.runs import PlannedRun, PlannedTrial, RunPlanner
from sabal.planning.shards import PlannedCollection, plan_collection
from sabal.records.work import Failure, Work

Tried = Mapping[str, Failure]  # by key, the work already tried in this invocation, and why it failed if it is not done


@dataclass(frozen=True)
class Plan:
    """Some work can be named only once other work is done. A plan without a `report` is followed by another."""

    datasets: dict[str, PlannedDataset]
    experiments: list[PlannedExperiment]
    work: list[Work]
    runs: list[PlannedRun]  # those that are known and asked for
    is_preparing: bool = False  # whether datasets or networks come first
    collections: list[PlannedCollection] = field(default_factory=list)
    report: Path | None = None


def plan_study(inputs: Inputs, tried: Tried) -> Plan:
    """Reads, and changes nothing. Raises a mistake in the config that only the data or a library could show."""
    study, planner = inputs.study, RunPlanner(inputs)
    datasets = {name: plan_dataset(inputs, name) for name in dict.fromkeys(name for name, _ in study.pairs())}
    experiments = [plan_experiment(study, planner, data, name, datasets[data].packed) for data, name in study.pairs()]
    asked = [each for each in experiments if study.is_asked_for(each.name)]
    runs = [run for each in asked for run in each.first_runs]

    # First all that could show a mistake, so that none is found after hours of training.
    preparations, failures = _prepare(inputs, datasets, asked, tried)
    if preparations:
        return Plan(datasets, experiments, preparations, runs, is_preparing=True)

    # Then the trials, whose scores decide what follows them.
    work = _untried(_model_work(planner, runs), tried)
    if {run.folder.path.name for run in runs if run.is_trial} & {each.key for each in work}:
        return Plan(datasets, experiments, work, runs)

    runs += [run for each in asked for run in each.refits]
    shown = [each for each in experiments if each.first_runs and (study.is_asked_for(each.name) or each.is_finished)]
    collections = list(_collections(inputs, shown))
    work = _untried([*_model_work(planner, runs), *(shard for each in collections for shard in each.work)], tried)
    report = plan_report(inputs, planner.evaluation_code, datasets, experiments, shown, collections, failures)
    if work or not inputs.inspector.sound(report.output):
        work.append(replace(report, needs=[each.key for each in work]))
    return Plan(datasets, experiments, work, runs, collections=collections, report=report.folder)


def _prepare(
    inputs: Inputs, datasets: dict[str, PlannedDataset], asked: list[PlannedExperiment], tried: Tried
) -> tuple[list[Work], list[str]]:
    """The work on datasets and networks that has yet to be tried, and the causes of what has failed."""
    study, work, failures = inputs.study, list[Work](), []
    for name in dict.fromkeys(each.dataset for each in asked if not each.trials):
        download, preprocess = datasets[name].download, datasets[name].preprocess
        steps = [download, preprocess] if download and not inputs.inspector.sound(download.output) else [preprocess]
        if preprocess.key not in tried:
            work += steps
            continue
        with study.document.placing_mistakes("datasets", name):
            failures.append(f"dataset {name}: {_cause(tried.get(steps[0].key) or tried[preprocess.key])}")
    for experiment in asked:
        for trial in _unready(experiment):
            if (network := trial.network.work) and network.key in tried:
                with study.placing_mistakes_of(experiment.name):
                    failures.append(f"{experiment.path}: {_cause(tried[network.key])}")
            elif network:
                work.append(network)
    return _untried(work, tried), list(dict.fromkeys(failures))


def _unready(experiment: PlannedExperiment) -> list[PlannedTrial]:
    """The trials whose network is unknown, or whose weights are gone while a run still needs them."""
    untrained = [run.of for run in (*experiment.first_runs, *experiment.refits) if not run.model_sha256]
    unknown = [trial for trial in experiment.trials if trial.network.record is None]
    return unknown + [trial for trial in untrained if not trial.network.has_weights]


def _cause(failure: Failure) -> str:
    if failure.place is not None:
        raise ConfigError(*failure.place, message=failure.cause)
    return failure.cause


def _model_work(planner: RunPlanner, runs: list[PlannedRun]) -> list[Work]:
    able = [run for run in runs if run.model_sha256 or run.of.network.has_weights]
    training = [planner.train(run) for run in able if not run.model_sha256]
    return [*training, *(planner.evaluate(run) for run in able if not run.is_evaluated)]


def _collections(inputs: Inputs, shown: list[PlannedExperiment]) -> Iterator[PlannedCollection]:
    """Each is labelled by its experiment's first final run. One that cannot be, or is not asked for, is left alone."""
    finals = {(each.dataset, each.name): each.final for each in shown}
    for name in inputs.study.config.predict:
        if (pair := inputs.study.labelled_by(name)) in finals:
            collection = plan_collection(inputs, name, next(iter(finals[pair]), None))
            if inputs.study.is_asked_for(pair[1]) or not collection.work:
                yield collection


def _untried(work: Iterable[Work], tried: Tried) -> list[Work]:
    """Once each, since experiments may share a run."""
    distinct: dict[str, Work] = {}
    for each in work:
        if each.key not in tried:
            distinct.setdefault(each.key, each)
    return list(distinct.values())
