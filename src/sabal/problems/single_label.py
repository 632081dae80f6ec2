"""One class for each image. A target is a position in `classes`, and an output has a probability for each class."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sabal.config.tasks import MULTI_LABEL, REGRESSION, SINGLE_LABEL, TASKS
from sabal.errors import SabalError
from sabal.problems.aims import threshold_for
from sabal.problems.problem import Answers, Groups, Outputs, Positions, Problem, Suspects, Targets
from sabal.records.evaluations import Calibration, ClassScores, Ranking
from sabal.records.finish import Aim, Finish
from sabal.statistics import curves, scores
from sabal.statistics.jackknife import Estimate, Jackknife
from sabal.statistics.suspects import Opinions


class SingleLabel(Problem):
    task = TASKS[SINGLE_LABEL]

    @staticmethod
    def labels_in(array: NDArray[Any], place: str) -> list[str]:
        labels = array.reshape(len(array), -1) if array.size else array.reshape(0, 1)
        if labels.shape[1] > 1:
            if not (np.isin(labels, (0, 1)).all() and (labels.sum(1) == 1).all()):
                raise SabalError(f"{place} has several labels for an image; set task: {MULTI_LABEL}")
            labels = labels.argmax(1)
        if labels.dtype.kind == "f":
            if not (np.isfinite(labels).all() and (labels == labels.round()).all()):
                raise SabalError(
                    f"{place} holds fractions or gaps; expected whole numbers or names, or else task: {REGRESSION}"
                )
            labels = labels.astype(np.int64)
        return list(map(str, labels.ravel().astype(str)))

    def targets(self, labels: Sequence[str]) -> Targets:
        numbers = {name: number for number, name in enumerate(self.classes)}
        return np.array([numbers[label] for label in labels], np.int64)

    def strata(self, targets: Targets) -> NDArray[np.int64]:
        return targets

    def counts(self, targets: Targets) -> list[int]:
        return list(np.bincount(targets, minlength=len(self.classes)).tolist())

    def fitted(self, finish: Finish, targets: Targets, outputs: Outputs, aim: Aim | None) -> Finish:
        if aim is None:
            return finish
        label = self.classes.index(aim.label)
        threshold, notes = threshold_for(aim, outputs[:, label], targets == label, "answers with the likeliest class")
        return replace(finish, threshold=threshold, notes=finish.notes + notes)

    def answers(self, outputs: Outputs) -> Answers:
        return Answers(*self._chosen(outputs))

    def in_cells(self, targets: Targets) -> list[str]:
        return [self.classes[target] for target in targets.tolist()]

    def plain_guess(self, targets: Targets) -> Outputs:
        return np.asarray(np.divide(self.counts(targets), len(targets)), np.float32)

    def guesses(self, values: Groups, targets: Targets, new_values: Groups) -> Outputs:
        """By the share of each class's own images that have the value, so that a rare class can win."""
        counts = np.zeros((max(values.max(), new_values.max()) + 1, len(self.classes)), np.float32)
        np.add.at(counts, (values, targets), 1)
        return np.asarray((counts / counts.sum(0).clip(1))[new_values])

    def score(self, targets: Targets, outputs: Outputs, groups: Groups, of_one_view: Outputs) -> ClassScores:
        predicted, from_one_view = self.answers(outputs).predicted, self.answers(of_one_view).predicted
        return scores.score(targets, predicted, outputs, groups, from_one_view)

    def estimate(self, measure: str, targets: Targets, outputs: Outputs, groups: Groups) -> Estimate:
        return Jackknife(targets, groups, len(self.classes)).estimate(measure, self.answers(outputs).predicted)

    def ranking(self, targets: Targets, outputs: Outputs) -> Ranking | None:
        """Of two classes, the curves are those of the rarer one."""
        positive = int(targets.mean() <= 0.5) if outputs.shape[1] == 2 else None
        return curves.ranking(((targets == label, column) for label, column in enumerate(outputs.T)), positive)

    def calibration(self, targets: Targets, outputs: Outputs) -> Calibration:
        predicted, confidence = self._chosen(outputs)
        return curves.calibration(predicted == targets, confidence.astype(np.float64))

    def mistakes(self, targets: Targets, outputs: Outputs) -> Positions:
        predicted, confidence = self._chosen(outputs)
        wrong = np.flatnonzero(predicted != targets)
        return wrong[np.lexsort((outputs[wrong, targets[wrong]], -confidence[wrong]))]

    def suspects(self, parts: Iterable[tuple[Targets, Outputs]]) -> Suspects:
        each = (
            (targets, outputs[np.arange(len(targets)), targets], *self._chosen(outputs)) for targets, outputs in parts
        )
        opinions = Opinions(*map(np.concatenate, zip(*each, strict=True)))
        found = opinions.suspects()
        doubt = 1 - opinions.belief[found].astype(float)
        return Suspects(found, opinions.predicted[found], opinions.confidence[found], doubt)

    def contrast(self, output: Outputs, target: Targets | None) -> Outputs:
        """Without a target, against the next likeliest class."""
        [answer], weights = self.answers(output[None]).predicted, np.zeros_like(output)
        rival = next(label for label in np.argsort(-output, kind="stable") if label != answer)
        weights[answer], weights[rival if target is None else target] = 1, -1
        return weights

    def examples(self, targets: Targets) -> list[Positions]:
        return np.split(np.argsort(targets, kind="stable"), np.cumsum(self.counts(targets))[:-1])

    def _chosen(self, outputs: Outputs) -> tuple[Targets, NDArray[np.float32]]:
        ranked = outputs
        if threshold := self.finish.threshold:
            label, ranked = self.classes.index(threshold.aim.label), outputs.copy()
            ranked[:, label] = np.where(outputs[:, label] >= threshold.cut, np.inf, -np.inf)
        predicted = ranked.argmax(1)
        return predicted, outputs[np.arange(len(outputs)), predicted]
