"""The scores of one class for each image."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sabal.records.evaluations import ClassIntervals, ClassScores
from sabal.statistics.jackknife import Floats, Integers, Jackknife

_SMALLEST_PROBABILITY = np.finfo(np.float32).tiny


def score(
    labels: Integers, predicted: Integers, probabilities: NDArray[np.float32], groups: Integers, from_one_view: Integers
) -> ClassScores:
    """The loss is plain cross-entropy whatever the recipe trained with, so that models can be compared."""
    classes = probabilities.shape[1]
    of_truth = np.maximum(probabilities[np.arange(len(labels)), labels], _SMALLEST_PROBABILITY)
    sample = Jackknife(labels, groups, classes)
    estimates = {name: sample.estimate(name, predicted) for name in ClassIntervals.__annotations__}
    cells, counts = np.unique(labels * classes + predicted, return_counts=True)
    return ClassScores(
        images=len(labels),
        groups=len(np.unique(groups)),
        class_sizes=np.bincount(labels, minlength=classes).tolist(),
        loss=float(-np.log(of_truth, dtype=np.float64).mean()),
        **{name: for_json(estimate.value) for name, estimate in estimates.items()},
        intervals=ClassIntervals(**{name: for_json(estimate.interval()) for name, estimate in estimates.items()}),
        confusion=np.column_stack([*np.divmod(cells, classes), counts]).tolist(),
        accuracy_of_one_view=float(np.mean(from_one_view == labels)),
    )


def for_json(values: Floats) -> Any:
    """JSON has no NaN."""
    return np.where(np.isnan(values), np.array(None), values).tolist()
