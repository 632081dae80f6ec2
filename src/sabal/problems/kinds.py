"""The problems, by the name that datasets and model files have as their `task`."""

from collections.abc import Sequence

from sabal.problems.problem import Problem
from sabal.problems.single_label import SingleLabel
from sabal.records.datasets import SINGLE_LABEL
from sabal.records.finish import Finish

_PROBLEMS: dict[str, type[Problem]] = {SINGLE_LABEL: SingleLabel}


def problem_for(task: str, classes: Sequence[str], finish: Finish | None = None) -> Problem:
    return _PROBLEMS[task](classes, finish)
