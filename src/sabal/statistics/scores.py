"""How good a model's probabilities are."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sabal.records.evaluations import Intervals, Scores
from sabal.statistics.jackknife import Floats, Integers, Jackknife

OVERALL = ("accuracy", "balanced_accuracy", "macro_f1")
BY_CLASS = ("precision", "recall", "f1")
_SMALLEST_PROBABILITY = np.finfo(np.float32).tiny


def score(
    labels: Integers, predicted: Integers, probabilities: NDArray[np.float32], groups: Integers, from_one_view: Integers
) -> Scores:
    """The loss is plain cross-entropy whatever the recipe trained with, so that models can be compared."""
    classes = probabilities.shape[1]
    of_truth = np.maximum(probabilities[np.arange(len(labels)), labels], _SMALLEST_PROBABILITY)
    sample = Jackknife(labels, groups, classes)
    estimates = {name: sample.estimate(name, predicted) for name in (*OVERALL, *BY_CLASS)}
    cells, counts = np.unique(labels * classes + predicted, return_counts=True)
    return Scores(
        images=len(labels),
        groups=len(np.unique(groups)),
        class_sizes=np.bincount(labels, minlength=classes).tolist(),
        loss=float(-np.log(of_truth, dtype=np.float64).mean()),
        **{name: for_json(estimate.value) for name, estimate in estimates.items()},
        intervals=Intervals(**{name: for_json(estimate.interval()) for name, estimate in estimates.items()}),
        confusion=np.column_stack([*np.divmod(cells, classes), counts]).tolist(),
        accuracy_of_one_view=float(np.mean(from_one_view == labels)),
    )


def for_json(values: Floats) -> Any:
    """JSON has no NaN."""
    return np.where(np.isnan(values), np.array(None), values).tolist()
