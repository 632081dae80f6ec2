"""How each problem is learnt: the network's outputs, the loss, and what counts as right within a step."""

from sabal.config.tasks import MULTI_LABEL, REGRESSION, SINGLE_LABEL
from sabal.problems.objectives.multi_label import MultiLabelObjective
from sabal.problems.objectives.objective import Objective
from sabal.problems.objectives.regression import RegressionObjective
from sabal.problems.objectives.single_label import SingleLabelObjective

_OBJECTIVES = {
    SINGLE_LABEL: SingleLabelObjective(),
    MULTI_LABEL: MultiLabelObjective(),
    REGRESSION: RegressionObjective(),
}


def objective_for(task: str) -> Objective:
    return _OBJECTIVES[task]
