"""Labels that are likely wrong, judged by a model that was not trained on them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sabal.statistics.jackknife import Integers

_NEARLY = 0.85  # half of a class's own images fall short of its average, and so would half of the mislabelled ones


class Opinions(NamedTuple):
    """All that is needed of a model's probabilities, which for many classes are far larger."""

    labels: Integers
    belief: NDArray[np.float32]  # in the label
    predicted: Integers
    confidence: NDArray[np.float32]

    def suspects(self) -> Integers:
        """Positions, the least believed first.

        There are as many as images that the model gives to another class with nearly the confidence that it has, on
        average, in that class's own images. That count follows confident learning (Northcutt, Jiang and Chuang, 2021).
        """
        labels, belief, predicted, confidence = self
        classes = int(predicted.max()) + 1
        usual = np.bincount(labels, belief, classes) / np.bincount(labels, minlength=classes).clip(1)
        wrong = np.flatnonzero(predicted != labels)
        count = np.sum(confidence[wrong] >= _NEARLY * usual[predicted[wrong]])
        return wrong[np.argsort(belief[wrong], kind="stable")][:count]
