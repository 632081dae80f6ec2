"""One class for each image. A target is a position in `classes`, and an output has a probability for each class."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sabal.errors import SabalError
from sabal.problems.problem import Answers, Groups, Outputs, Problem, Targets
from sabal.records.evaluations import Calibration, Ranking, Scores
from sabal.statistics import curves, scores
from sabal.statistics.jackknife import Estimate, Jackknife
from sabal.statistics.suspects import Opinions


class SingleLabel(Problem):
    @staticmethod
    def labels_in(array: NDArray[Any], place: str) -> list[str]:
        labels = array.reshape(len(array), -1) if array.size else array.reshape(0, 1)
        if labels.shape[1] > 1:
            if not (np.isin(labels, (0, 1)).all() and (labels.sum(1) == 1).all()):
                raise SabalError(f"{place} has several labels for an image, and sabal takes one")
            labels = labels.argmax(1)
        if labels.dtype.kind == "f":
            if not (np.isfinite(labels).all() and (labels == labels.round()).all()):
                raise SabalError(f"{place} holds fractions or gaps; expected whole numbers or names")
            labels = labels.astype(np.int64)
        return list(map(str, labels.ravel().astype(str)))

    def targets(self, labels: Sequence[str]) -> Targets:
        numbers = {name: number for number, name in enumerate(self.classes)}
        return np.array([numbers[label] for label in labels], np.int64)

    def strata(self, targets: Targets) -> NDArray[np.int64]:
        return targets

    def answers(self, outputs: Outputs) -> Answers:
        ranked = outputs
        if threshold := self.finish.threshold:
            label, ranked = self.classes.index(threshold.aim.label), outputs.copy()
            ranked[:, label] = np.where(outputs[:, label] >= threshold.cut, np.inf, -np.inf)
        predicted = ranked.argmax(1)
        return Answers(predicted, outputs[np.arange(len(outputs)), predicted])

    def in_words(self, targets: Targets) -> list[str]:
        return [self.classes[target] for target in targets.tolist()]

    def plain_guess(self, targets: Targets) -> int:
        return int(np.bincount(targets).argmax())

    def score(self, targets: Targets, outputs: Outputs, groups: Groups, of_one_view: Outputs) -> Scores:
        predicted, from_one_view = self.answers(outputs).predicted, self.answers(of_one_view).predicted
        return scores.score(targets, predicted, outputs, groups, from_one_view)

    def estimate(self, measure: str, targets: Targets, predicted: Targets, groups: Groups) -> Estimate:
        return Jackknife(targets, groups, len(self.classes)).estimate(measure, predicted)

    def ranking(self, targets: Targets, outputs: Outputs) -> Ranking | None:
        return curves.ranking(targets, outputs)

    def calibration(self, targets: Targets, outputs: Outputs) -> Calibration:
        predicted, confidence = self.answers(outputs)
        return curves.calibration(predicted == targets, confidence.astype(np.float64))

    def mistakes(self, targets: Targets, outputs: Outputs) -> NDArray[np.intp]:
        predicted, confidence = self.answers(outputs)
        wrong = np.flatnonzero(predicted != targets)
        return wrong[np.lexsort((outputs[wrong, targets[wrong]], -confidence[wrong]))]

    def opinions(self, targets: Targets, outputs: Outputs) -> Opinions:
        return Opinions(targets, outputs[np.arange(len(targets)), targets], *self.answers(outputs))

    def likeliest(self, output: Outputs) -> list[int]:
        return [int(label) for label in np.argsort(-output, kind="stable")]
