"""Labels that are likely wrong, judged by a model that was not trained on them."""

import numpy as np
from numpy.typing import NDArray

from sabal.statistics.jackknife import Integers

_NEARLY = 0.85  # half of a class's own images fall short of its average, and so would half of the mislabelled ones


def doubt(labels: Integers, probabilities: NDArray[np.float32]) -> NDArray[np.float64]:
    """From 0 to 1: how little the model believes each label."""
    return np.asarray(1 - probabilities[np.arange(len(labels)), labels].astype(np.float64))


def suspects(labels: Integers, probabilities: NDArray[np.float32]) -> Integers:
    """Positions, most doubtful first.

    There are as many as images that the model gives to another class with nearly the confidence that it has, on
    average, in that class's own images. That count follows confident learning (Northcutt, Jiang and Chuang, 2021).
    """
    classes, predicted = probabilities.shape[1], probabilities.argmax(1)
    belief = probabilities[np.arange(len(labels)), labels]
    sizes = np.bincount(labels, minlength=classes)
    usual = np.bincount(labels, belief, classes) / sizes.clip(1)
    wrong = np.flatnonzero(predicted != labels)
    count = np.sum(probabilities[wrong].max(1) >= _NEARLY * usual[predicted[wrong]])
    return wrong[np.argsort(-doubt(labels, probabilities)[wrong], kind="stable")][:count]
