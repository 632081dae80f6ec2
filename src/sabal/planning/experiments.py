"""An experiment on one dataset: its trials, their runs, and the runs that its name stands for."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from sabal.config.recipes import AUTO
from sabal.config.study import Study
from sabal.planning.candidates import plan_candidates
from sabal.planning.datasets import PackedDataset
from sabal.planning.runs import PlannedRun, PlannedTrial, RunPlanner
from sabal.planning.searches import ranked
from sabal.records.work import Failure


@dataclass(frozen=True)
class PlannedExperiment:
    dataset: str
    name: str
    trials: list[PlannedTrial] = field(default_factory=list)  # none while the dataset is not packed
    tried: list[list[PlannedRun]] = field(default_factory=list)  # for each trial; none while its network is unknown
    ranked: list[list[PlannedRun]] = field(default_factory=list)  # of a search, by the scores so far
    refits: list[PlannedRun] = field(default_factory=list)  # after folds, of the best of those; for auto, their blends
    notes: list[str] = field(default_factory=list)

    @property
    def path(self) -> str:
        return f"{self.dataset}/{self.name}"

    @property
    def first_runs(self) -> list[PlannedRun]:
        return [run for runs in self.tried for run in runs]

    @property
    def final(self) -> list[PlannedRun]:
        if self.ranked:
            best = self.ranked[0][0]
            return self.ranked[0] if best.finishing.is_final else self.refits
        return [run for run in self.first_runs if not run.is_trial]

    @property
    def is_known(self) -> bool:
        return bool(self.tried) and all(self.tried)

    @property
    def is_finished(self) -> bool:
        return self.is_known and all(run.is_evaluated for run in (*self.first_runs, *self.refits))


def plan_experiment(
    study: Study,
    planner: RunPlanner,
    dataset: str,
    name: str,
    data: PackedDataset | None,
    failed: Mapping[str, Failure],
) -> PlannedExperiment:
    if data is None:
        return PlannedExperiment(dataset, name)
    if study.config.experiments[name].recipe == AUTO:
        candidates = plan_candidates(study, planner, name, data, failed)
        trials, notes = candidates.trials, candidates.notes
    else:
        trials, notes = [planner.trial(trial, data) for trial in study.trials[name]], []
    tried = [planner.runs(trial, study.config.seeds) for trial in trials]
    first = trials[0].trial
    best = ranked(tried, study.select_by(dataset, name)) if first.entry.is_search or first.is_candidate else []
    if not best:
        return PlannedExperiment(dataset, name, trials, tried, notes=notes)
    refits = planner.blends(best) if first.is_candidate else planner.refits(best[0])
    return PlannedExperiment(dataset, name, trials, tried, best, refits, notes)
