"""Choosing among an experiment's trials, by their validation scores alone."""

from collections import defaultdict

from sabal.config.measures import merit
from sabal.planning.runs import PlannedRun
from sabal.config.study import Study


def trials_of(runs: list[PlannedRun]) -> dict[tuple[str, str], list[list[PlannedRun]]]:
    """By dataset and experiment, the runs of each trial of a grid or of folds."""
    searches: dict[tuple[str, str], dict[int, list[PlannedRun]]] = defaultdict(lambda: defaultdict(list))
    for run in runs:
        if run.is_trial:
            searches[run.dataset, run.experiment][run.trial.number].append(run)
    return {pair: list(trials.values()) for pair, trials in searches.items()}


def winners(study: Study, runs: list[PlannedRun]) -> list[list[PlannedRun]]:
    """The runs of each search's best trial. One that lacks a fold or a seed is not comparable, and cannot win."""
    best = []
    for (_, experiment), trials in trials_of(runs).items():
        merits = {}
        for position, trial in enumerate(trials):
            validations = [evaluation["val"] for run in trial if (evaluation := run.evaluation())]
            if len(validations) == len(trial):
                merits[position] = merit(validations, study.select_by(experiment))
        if merits:
            best.append(trials[max(merits, key=merits.__getitem__)])
    return best
