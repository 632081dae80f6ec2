"""How good a model's probabilities are."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import binomtest
from sklearn.metrics import precision_recall_fscore_support

_SMALLEST_PROBABILITY = np.finfo(np.float32).tiny


def accuracy_interval(right: int, total: int) -> tuple[float, float]:
    """Wilson's 95% interval, which stays sound near 100% and for few images."""
    interval = binomtest(right, total).proportion_ci(method="wilson")
    return float(interval.low), float(interval.high)


def score(labels: NDArray[np.int64], probabilities: NDArray[np.float32]) -> dict[str, Any]:
    """The loss is plain cross-entropy whatever the recipe trained with, so that models can be compared."""
    predicted = probabilities.argmax(1)
    right = int(np.sum(predicted == labels))
    of_truth = np.maximum(probabilities[np.arange(len(labels)), labels], _SMALLEST_PROBABILITY)
    classes = np.arange(probabilities.shape[1])
    figures = precision_recall_fscore_support(labels, predicted, labels=classes, zero_division=np.nan)
    cells, counts = np.unique(np.column_stack([labels, predicted]), axis=0, return_counts=True)
    return {
        "images": len(labels),
        "loss": float(-np.log(of_truth, dtype=np.float64).mean()),
        "accuracy": right / len(labels),
        "interval": accuracy_interval(right, len(labels)),
        "balanced_accuracy": float(np.nanmean(figures[1])),
        "per_class": {
            name: [None if np.isnan(value) else value for value in values.tolist()]
            for name, values in zip(("precision", "recall", "f1", "images"), figures, strict=True)
        },
        "confusion": np.column_stack([cells, counts]).tolist(),  # label, predicted, count; no empty cells
    }
