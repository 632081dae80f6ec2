"""The problems, by the name that datasets and model files have as their `task`."""

from sabal.problems.multi_label import MultiLabel
from sabal.problems.problem import Problem
from sabal.problems.regression import Regression
from sabal.problems.single_label import SingleLabel

PROBLEMS: dict[str, type[Problem]] = {kind.task.name: kind for kind in (SingleLabel, MultiLabel, Regression)}
