"""The report's part of a plan."""

import json
import os
import shlex

from sabal.config.catalogue import CATALOGUE
from sabal.config.study import MACHINE_SETTINGS, Study
from sabal.errors import without_secrets
from sabal.files import key_of
from sabal.planning.checking import Checks
from sabal.planning.datasets import PackedDataset, PlannedDataset
from sabal.planning.experiments import PlannedExperiment
from sabal.planning.inputs import Inputs
from sabal.planning.runs import PlannedRun
from sabal.planning.shards import PlannedCollection
from sabal.records.folders import REPORTS
from sabal.records.reports import ListedCollection, ListedDataset, ListedExperiment, ListedRun, ReportPlan
from sabal.records.work import Report


def plan_report(
    inputs: Inputs,
    evaluation_code: str,
    datasets: dict[str, PlannedDataset],
    experiments: list[PlannedExperiment],
    shown: list[PlannedExperiment],
    collections: list[PlannedCollection],
    checks: Checks,
    failures: dict[str, str],
) -> Report:
    study, paths = inputs.study, {each.path for each in shown}
    plan = ReportPlan(
        config=study.document.path.name,
        command=_command(study),
        code=inputs.code.key,
        evaluation_code=evaluation_code,
        seeds=len(study.config.seeds),
        baseline=study.config.baseline,
        datasets={name: _dataset(study, name, each.packed) for name, each in datasets.items() if each.packed},
        experiments=[_experiment(study, each) for each in shown],
        collections=[
            ListedCollection(each.name, _run(each.run, True) if each.run else None, each.shards) for each in collections
        ],
        externals=checks.externals,
        look_alikes=checks.look_alikes,
        failures=[f"{name}: {cause}" for name, cause in failures.items()],
        left_as_is=[each.path for each in experiments if each.path not in paths],
    )
    folder = REPORTS / key_of(plan)
    return Report(
        name="the report",
        key=folder.name,
        output=folder / "report.seal",
        error=folder / "error.txt",
        folder=folder,
        plan=plan,
    )


def _dataset(study: Study, name: str, packed: PackedDataset) -> ListedDataset:
    entry = study.config.datasets[name]
    built_in = entry.source if entry.source in CATALOGUE else None
    has_files = not built_in and not entry.source.lower().endswith(".npz")
    return ListedDataset(
        packed.folder.path, study.select_by(name), entry.split.seed, built_in, has_files, entry.exclude or []
    )


def _experiment(study: Study, experiment: PlannedExperiment) -> ListedExperiment:
    final = {run.name: run for run in experiment.final}
    others = [run for run in experiment.first_runs if run.name not in final]
    return ListedExperiment(
        experiment.dataset,
        experiment.name,
        study.config.experiments[experiment.name].recipe,
        study.select_by(experiment.dataset, experiment.name),
        [_run(run, True) for run in final.values()] + [_run(run, False) for run in others],
        [runs[0].trial.number for runs in experiment.ranked],
        experiment.notes,
    )


def _run(run: PlannedRun, is_final: bool) -> ListedRun:
    fold = run.identity.fold.number if run.identity.fold and run.trial.entry.folds else None
    trial = run.trial
    return ListedRun(
        run.name, run.identity.seed, fold, trial.number, trial.values, run.is_trial, is_final, run.folder.path
    )


def _command(study: Study) -> str:
    words = ["sabal", "run"]
    if (config := os.path.relpath(study.document.path)) != "config.yaml":
        words += ["--configfile", config]
    if overrides := {name: value for name, value in study.overrides.items() if name not in MACHINE_SETTINGS}:
        words += ["--config", *(without_secrets(f"{name}={json.dumps(value)}") for name, value in overrides.items())]
    return shlex.join(words)
