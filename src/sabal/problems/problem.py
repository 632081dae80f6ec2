"""What a kind of label must be able to do. `Objective` is its other half, which needs torch."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sabal.records.evaluations import Calibration, Ranking, Scores
from sabal.records.finish import Finish
from sabal.statistics.jackknife import Estimate
from sabal.statistics.suspects import Opinions

Targets = NDArray[np.int64]  # for each image, what it is labelled
Outputs = NDArray[np.float32]  # for each image, what the model gives
Groups = NDArray[np.int64]


class Answers(NamedTuple):
    predicted: Targets
    confidence: NDArray[np.float32]


class Problem(ABC):
    def __init__(self, classes: Sequence[str], finish: Finish | None = None) -> None:
        """A model's `finish` decides how its outputs become answers."""
        self.classes, self.finish = list(classes), finish or Finish()

    # Reading and splitting

    @staticmethod
    @abstractmethod
    def labels_in(array: NDArray[Any], place: str) -> list[str]:
        """Those of an array in a .npz file. `place` names it in a message."""

    @abstractmethod
    def targets(self, labels: Sequence[str]) -> Targets: ...

    @abstractmethod
    def strata(self, targets: Targets) -> NDArray[np.int64]:
        """A number for each image. Every split and fold gets its share of each number."""

    # Answering

    @abstractmethod
    def answers(self, outputs: Outputs) -> Answers: ...

    @abstractmethod
    def in_words(self, targets: Targets) -> list[str]: ...

    @abstractmethod
    def plain_guess(self, targets: Targets) -> int:
        """The best answer to give without looking at an image."""

    # Scoring

    @abstractmethod
    def score(self, targets: Targets, outputs: Outputs, groups: Groups, of_one_view: Outputs) -> Scores: ...

    @abstractmethod
    def estimate(self, measure: str, targets: Targets, predicted: Targets, groups: Groups) -> Estimate:
        """One score, with what is needed to compare it with another on the same images."""

    def merit(self, measure: str, targets: Targets, outputs: Outputs) -> float:
        """One score; the higher, the better."""
        return float(
            self.estimate(measure, targets, self.answers(outputs).predicted, np.zeros(len(targets), int)).value
        )

    @abstractmethod
    def ranking(self, targets: Targets, outputs: Outputs) -> Ranking | None: ...

    @abstractmethod
    def calibration(self, targets: Targets, outputs: Outputs) -> Calibration: ...

    # Showing

    @abstractmethod
    def mistakes(self, targets: Targets, outputs: Outputs) -> NDArray[np.intp]:
        """Their positions, the worst first."""

    @abstractmethod
    def opinions(self, targets: Targets, outputs: Outputs) -> Opinions:
        """What a model makes of the labels of images that it was not trained on."""

    @abstractmethod
    def likeliest(self, output: Outputs) -> list[int]:
        """For one image, the classes in the order of the model's belief."""
