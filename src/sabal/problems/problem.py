"""What a kind of label must be able to do. `Objective` is its other half, which needs torch."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sabal.config.measures import MEASURES
from sabal.config.tasks import Task
from sabal.records.datasets import Units
from sabal.records.evaluations import AnyScores, Calibration, Ranking
from sabal.records.finish import Aim, Finish
from sabal.statistics.jackknife import Estimate
from sabal.statistics.subgroups import Mask, chance_of_hits

Targets = NDArray[Any]  # for each image, what it is labelled
Outputs = NDArray[np.float32]  # images × classes: what the model gives
Groups = NDArray[np.int64]
Positions = NDArray[np.intp]


class Marked(NamedTuple):
    """Several labels of one image. One that is in neither set is unknown."""

    present: frozenset[str]
    absent: frozenset[str] | None = None  # None for all the others


Label = str | Marked | float  # as a source gives it


class Answers(NamedTuple):
    predicted: Targets
    confidence: NDArray[np.float32] | None  # a number has an interval in its place


class Suspects(NamedTuple):
    """Labels that are likely wrong, the least believed first."""

    positions: Positions
    suggested: Targets
    confidence: NDArray[np.float32] | None
    doubt: NDArray[np.floating]  # from 0 to 1


class Stated(NamedTuple):
    """An answer as a user gets it."""

    predicted: str | float
    confidence: float | None
    low: float | None = None
    high: float | None = None


class Problem(ABC):
    task: ClassVar[Task]
    interval_columns: ClassVar[tuple[str, ...]] = ()  # of a table of answers

    def __init__(self, classes: Sequence[str], finish: Finish | None = None, units: Units | None = None) -> None:
        """A model's `finish` decides how its outputs become answers."""
        self.classes, self.finish, self.units = list(classes), finish or Finish(), units or Units()

    # Reading and splitting

    @staticmethod
    @abstractmethod
    def labels_in(array: NDArray[Any], place: str) -> Sequence[Label]:
        """Those of an array in a .npz file. `place` names it in a message."""

    @abstractmethod
    def targets(self, labels: Sequence[Any]) -> Targets: ...

    def units_of(self, targets: Targets) -> Units:
        """For those of the training images."""
        return Units()

    @abstractmethod
    def strata(self, targets: Targets) -> NDArray[np.int64]:
        """A number for each image. Every split and fold gets its share of each number."""

    @abstractmethod
    def counts(self, targets: Targets) -> list[int]:
        """The images of each of the `classes`."""

    # Answering

    @abstractmethod
    def fitted(self, finish: Finish, targets: Targets, outputs: Outputs, aim: Aim | None) -> Finish:
        """With what decides its answers, from the calibrated outputs for held-out images."""

    @abstractmethod
    def answers(self, outputs: Outputs) -> Answers: ...

    @abstractmethod
    def in_cells(self, targets: Targets) -> Sequence[str | float]:
        """As a table has them."""

    def in_words(self, targets: Targets) -> list[str]:
        return list(map(str, self.in_cells(targets)))

    def stated(self, outputs: Outputs) -> list[Stated]:
        predicted, confidence = self.answers(outputs)
        assert confidence is not None, "a problem without one states its answers otherwise"
        return list(map(Stated, self.in_cells(predicted), confidence.tolist()))

    @property
    def margin(self) -> float | None:
        """Half the width of an answer's interval, if it has one, in the user's units."""
        return None if self.finish.margin is None else self.finish.margin * self.units.spread

    @property
    def probability_columns(self) -> list[str]:
        return self.classes

    @abstractmethod
    def plain_guess(self, targets: Targets) -> Outputs:
        """The best output to give without looking at an image."""

    @abstractmethod
    def guesses(self, values: Groups, targets: Targets, new_values: Groups) -> Outputs:
        """The best outputs to give from an image's value in some column alone."""

    # Scoring

    @abstractmethod
    def score(self, targets: Targets, outputs: Outputs, groups: Groups, of_one_view: Outputs) -> AnyScores: ...

    @abstractmethod
    def estimate(self, measure: str, targets: Targets, outputs: Outputs, groups: Groups) -> Estimate:
        """One score, with what is needed to compare it with another on the same images."""

    def value(self, measure: str, targets: Targets, outputs: Outputs) -> float:
        return float(self.estimate(measure, targets, outputs, np.zeros(len(targets), int)).value)

    def merit(self, measure: str, targets: Targets, outputs: Outputs) -> float:
        """The higher, the better."""
        return MEASURES[measure].merit(self.value(measure, targets, outputs))

    def chance(self, measure: str, targets: Targets, guess: Outputs) -> float:
        """The score of a model that has learnt nothing. `guess` is its output for one image."""
        return self.value(measure, targets, np.broadcast_to(guess, (len(targets), len(guess))))

    def chance_of_gap(self, targets: Targets, outputs: Outputs, groups: Groups, own: Mask) -> float:
        """How likely it is that some of the images differ so much from the others by luck alone."""
        return chance_of_hits(~np.isin(np.arange(len(targets)), self.mistakes(targets, outputs)), groups, own)

    def ranking(self, targets: Targets, outputs: Outputs) -> Ranking | None:
        return None

    def calibration(self, targets: Targets, outputs: Outputs) -> Calibration | None:
        return None

    # Showing

    @abstractmethod
    def mistakes(self, targets: Targets, outputs: Outputs) -> Positions:
        """The worst first."""

    @abstractmethod
    def suspects(self, parts: Iterable[tuple[Targets, Outputs]]) -> Suspects:
        """Among the images of all the parts in turn, each judged by a model that was not trained on it."""

    @abstractmethod
    def contrast(self, output: Outputs, target: Targets | None) -> Outputs:
        """For one image, a weight for each output. Their sum is what speaks for the answer, and against any target."""

    @abstractmethod
    def examples(self, targets: Targets) -> list[Positions]:
        """For each of the `classes`, its images."""


def joined(parts: Iterable[tuple[Targets, Outputs]]) -> tuple[Targets, Outputs]:
    targets, outputs = zip(*parts, strict=True)
    return np.concatenate(targets), np.concatenate(outputs)
