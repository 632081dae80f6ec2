"""The scores of a number for each image."""

import numpy as np

from sabal.records.evaluations import NumberIntervals, NumberScores
from sabal.statistics.jackknife import Blocks, ErrorEstimate, Estimate, ExplainedEstimate, Floats, Integers, ratio
from sabal.statistics.scores import for_json


def estimate(name: str, true: Floats, predicted: Floats, groups: Integers) -> Estimate:
    """`mae`, `rmse` or `r2`."""
    blocks, errors = Blocks(groups), predicted - true
    mean = blocks.mean(np.abs(errors) if name == "mae" else errors**2)
    weights = (mean.shares, mean.images, mean.leverage)
    if name == "mae":
        return ErrorEstimate(mean.value, mean.shifts, *weights)
    if name == "rmse":
        root = np.sqrt(mean.value)
        return ErrorEstimate(root, np.sqrt((mean.value + mean.shifts).clip(0)) - root, *weights)
    if np.ptp(true) == 0:  # as scikit-learn has it
        return ExplainedEstimate(np.array(float(not errors.any())), 0 * mean.shifts, *weights)
    rest = ratio(blocks.sums(errors**2), blocks.sums((true - true.mean()) ** 2))
    return ExplainedEstimate(1 - rest.value, -rest.shifts, *weights)


def score(
    true: Floats, predicted: Floats, groups: Integers, of_one_view: Floats, spread: float, margin: float | None
) -> NumberScores:
    """The loss is the mean absolute error in spreads."""
    estimates = {name: estimate(name, true, predicted, groups) for name in NumberIntervals.__annotations__}
    return NumberScores(
        images=len(true),
        groups=len(np.unique(groups)),
        class_sizes=[len(true)],
        loss=float(estimates["mae"].value) / spread,
        **{name: float(each.value) for name, each in estimates.items()},
        intervals=NumberIntervals(**{name: for_json(each.interval()) for name, each in estimates.items()}),
        covered=None if margin is None else float(np.mean(np.abs(predicted - true) <= margin)),
        mae_of_one_view=float(np.abs(of_one_view - true).mean()),
    )
