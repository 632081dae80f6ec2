"""Choosing among an experiment's trials, by their validation scores alone."""

from sabal.planning.runs import PlannedRun
from sabal.records.evaluations import Evaluation, merit
from sabal.records.storage import read_record


def ranked(trials: list[list[PlannedRun]], measure: str) -> list[list[PlannedRun]]:
    """The runs of each trial, best first. One that lacks a fold or a seed is not comparable, and is left out."""
    whole = [runs for runs in trials if runs and all(run.is_evaluated for run in runs)]

    def trial_merit(runs: list[PlannedRun]) -> tuple[float, float]:
        return merit([read_record(Evaluation, run.folder.evaluation) for run in runs], measure)

    return sorted(whole, key=trial_merit, reverse=True)
