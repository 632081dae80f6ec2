"""An experiment on one dataset: its trials, their runs, and the runs that its name stands for."""

from dataclasses import dataclass, field

from sabal.config.study import Study
from sabal.planning.datasets import PackedDataset
from sabal.planning.runs import PlannedRun, PlannedTrial, RunPlanner
from sabal.planning.searches import ranked


@dataclass(frozen=True)
class PlannedExperiment:
    dataset: str
    name: str
    trials: list[PlannedTrial] = field(default_factory=list)  # none while the dataset is not packed
    tried: list[list[PlannedRun]] = field(default_factory=list)  # for each trial; none while its network is unknown
    ranked: list[list[PlannedRun]] = field(default_factory=list)  # of a search, by the scores so far
    refits: list[PlannedRun] = field(default_factory=list)  # of the best of those, after folds

    @property
    def path(self) -> str:
        return f"{self.dataset}/{self.name}"

    @property
    def first_runs(self) -> list[PlannedRun]:
        return [run for runs in self.tried for run in runs]

    @property
    def final(self) -> list[PlannedRun]:
        if self.ranked:
            return self.refits if self.ranked[0][0].identity.fold else self.ranked[0]
        return [run for run in self.first_runs if not run.is_trial]

    @property
    def is_known(self) -> bool:
        return bool(self.tried) and all(self.tried)

    @property
    def is_finished(self) -> bool:
        return self.is_known and all(run.is_evaluated for run in (*self.first_runs, *self.refits))


def plan_experiment(
    study: Study, planner: RunPlanner, dataset: str, name: str, data: PackedDataset | None
) -> PlannedExperiment:
    if data is None:
        return PlannedExperiment(dataset, name)
    trials = [planner.trial(trial, data) for trial in study.trials[name]]
    tried = [planner.runs(trial, study.config.seeds) for trial in trials]
    best = ranked(tried, study.select_by(name)) if study.config.experiments[name].is_search else []
    return PlannedExperiment(dataset, name, trials, tried, best, planner.refits(best[0]) if best else [])
