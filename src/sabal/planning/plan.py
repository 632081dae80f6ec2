"""The planner: from a study and what is stored of it, the work to do next. `run`, `--dry-run` and `clean` use it."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from sabal.errors import ConfigError
from sabal.planning.checking import Checks, plan_checks
from sabal.planning.datasets import PlannedDataset, plan_dataset
from sabal.planning.experiments import PlannedExperiment, plan_experiment
from sabal.planning.inputs import Inputs
from sabal.planning.report import plan_report
from sabal.planning.runs import PlannedRun, PlannedTrial, RunPlanner
from sabal.planning.shards import PlannedCollection, plan_collection
from sabal.records.work import Failure, Work

Failed = Mapping[str, Failure]  # by key, the work that is not to be tried again in this invocation


@dataclass(frozen=True)
class Plan:
    """Some work can be named only once other work is done. A plan without a `report` is followed by another."""

    datasets: dict[str, PlannedDataset]
    experiments: list[PlannedExperiment]
    work: list[Work]
    runs: list[PlannedRun]  # those that are known and asked for
    failures: dict[str, str]  # of datasets and networks
    is_preparing: bool = False  # whether datasets or networks come first
    collections: list[PlannedCollection] = field(default_factory=list)
    checks: Checks = field(default_factory=Checks)
    report: Path | None = None


def plan_study(inputs: Inputs, failed: Failed) -> Plan:
    """Reads, and changes nothing. Raises a mistake in the config that only the data or a library could show."""
    study, planner = inputs.study, RunPlanner(inputs)
    datasets = {name: plan_dataset(inputs, name) for name in dict.fromkeys(name for name, _ in study.pairs())}
    experiments = [
        plan_experiment(study, planner, data, name, datasets[data].packed, failed) for data, name in study.pairs()
    ]
    asked = [each for each in experiments if study.is_asked_for(each.name)]
    runs = [run for each in asked for run in each.first_runs]

    # First all that could show a mistake, so that none is found after hours of training.
    preparations, failures = _prepare(inputs, datasets, asked, failed)
    if preparations:
        return Plan(datasets, experiments, preparations, runs, failures, is_preparing=True)

    # Then the trials, whose scores decide what follows them.
    work = _still_possible(_model_work(planner, runs), failed)
    if {run.folder.path.name for run in runs if run.is_trial} & {each.key for each in work}:
        return Plan(datasets, experiments, work, runs, failures)

    runs += [run for each in asked for run in each.refits]
    shown = [each for each in experiments if each.first_runs and (study.is_asked_for(each.name) or each.is_finished)]
    collections = list(_collections(inputs, shown))
    checks = plan_checks(inputs, shown)
    work = _still_possible(
        [*_model_work(planner, runs), *checks.work, *(shard for each in collections for shard in each.work)], failed
    )
    report = plan_report(inputs, planner.evaluation_code, datasets, experiments, shown, collections, checks, failures)
    if work or not (report.key in failed or inputs.inspector.sound(report.output)):
        work.append(replace(report, needs=[each.key for each in work]))
    return Plan(
        datasets, experiments, work, runs, failures, collections=collections, checks=checks, report=report.folder
    )


def _prepare(
    inputs: Inputs, datasets: dict[str, PlannedDataset], asked: list[PlannedExperiment], failed: Failed
) -> tuple[list[Work], dict[str, str]]:
    """The work on datasets and networks that can be done, and by their names the causes of those that have failed."""
    study, work, failures = inputs.study, list[Work](), dict[str, str]()
    for name in dict.fromkeys(each.dataset for each in asked if not each.trials):
        download, preprocess = datasets[name].download, datasets[name].preprocess
        steps = [download, preprocess] if download and not inputs.inspector.sound(download.output) else [preprocess]
        if failure := next((failed[step.key] for step in steps if step.key in failed), None):
            with study.document.placing_mistakes("datasets", name):
                failures[f"dataset {name}"] = _cause(failure)
        else:
            work += steps
    for experiment in asked:
        for trial in _unready(experiment):
            if (network := trial.network.work) and network.key in failed:
                with study.placing_mistakes_of(experiment.name):
                    failures[experiment.path] = _cause(failed[network.key])
            elif network:
                work.append(network)
    return _still_possible(work, failed), failures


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
    finishing = [planner.finish(run) for run in able if not run.finished_sha256]
    return [*training, *finishing, *(planner.evaluate(run) for run in able if not run.is_evaluated)]


def _collections(inputs: Inputs, shown: list[PlannedExperiment]) -> Iterator[PlannedCollection]:
    """Each is labelled by its experiment's first final run. One that cannot be, or is not asked for, is left alone."""
    finals = {(each.dataset, each.name): each.final for each in shown}
    for name in inputs.study.config.predict:
        if (pair := inputs.study.labelled_by(name)) in finals:
            collection = plan_collection(inputs, name, next(iter(finals[pair]), None))
            if inputs.study.is_asked_for(pair[1]) or not collection.work:
                yield collection


def _still_possible(work: Iterable[Work], failed: Failed) -> list[Work]:
    """Once each, since experiments may share a run."""
    distinct: dict[str, Work] = {}
    for each in work:
        if not any(key in failed for key in (each.key, *each.needs)):
            distinct.setdefault(each.key, each)
    return list(distinct.values())
