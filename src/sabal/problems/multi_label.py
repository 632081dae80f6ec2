"""Any number of labels for each image. A target is a row of 1, 0 or UNKNOWN, and an output has their probabilities."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sabal.config.tasks import MULTI_LABEL, TASKS
from sabal.errors import SabalError, some
from sabal.problems import strata
from sabal.problems.aims import threshold_for
from sabal.problems.problem import Answers, Groups, Marked, Outputs, Positions, Problem, Suspects, Targets, joined
from sabal.records.evaluations import Calibration, LabelScores, Ranking
from sabal.records.finish import Aim, Finish
from sabal.statistics import curves, thresholds
from sabal.statistics.jackknife import Estimate
from sabal.statistics.label_scores import UNKNOWN, MarkedImages, are_wrong, belief_in
from sabal.statistics.subgroups import means_by_value

BAR = "|"
_LEAST_BELIEF = 0.1  # in a mark that is not suspect


class MultiLabel(Problem):
    task = TASKS[MULTI_LABEL]

    @staticmethod
    def labels_in(array: NDArray[Any], place: str) -> list[Marked]:
        if array.ndim != 2 or array.dtype.kind not in "buif" or not (np.isin(array, (0, 1)) | np.isnan(array)).all():
            raise SabalError(f"{place} should have a row of 0 and 1 for each image, with NaN for what is unknown")
        names = list(map(str, range(array.shape[1])))

        def named(chosen: NDArray[np.bool_]) -> frozenset[str]:
            return frozenset(names[label] for label in np.flatnonzero(chosen))

        return [Marked(named(row == 1), named(row == 0) if np.isnan(row).any() else None) for row in array]

    def targets(self, labels: Sequence[Marked]) -> Targets:
        numbers = {name: number for number, name in enumerate(self.classes)}
        marks = np.zeros((len(labels), len(numbers)), np.int8)
        for row, (present, absent) in zip(marks, labels, strict=True):
            if absent is not None:
                row[[number for name, number in numbers.items() if name not in absent]] = UNKNOWN
            row[[numbers[name] for name in present if name in numbers]] = 1
        return marks

    def strata(self, targets: Targets) -> NDArray[np.int64]:
        return strata.of_marks(targets)

    def counts(self, targets: Targets) -> list[int]:
        return list((targets == 1).sum(0).tolist())

    def fitted(self, finish: Finish, targets: Targets, outputs: Outputs, aim: Aim | None) -> Finish:
        truths = list(_by_label(targets, outputs))
        found = [thresholds.for_f1(probabilities, is_present) for is_present, probabilities in truths]
        threshold, notes = None, list(finish.notes)
        if aim:
            is_present, probabilities = truths[label := self.classes.index(aim.label)]
            threshold, why_not = threshold_for(aim, probabilities, is_present, "keeps its usual one")
            found[label], notes = threshold.cut if threshold else found[label], notes + why_not
        if uncut := [name for name, cut in zip(self.classes, found, strict=True) if cut is None]:
            notes.append(
                f"Some labels were too rare among the held-out images, or too hard, for a threshold of their own, "
                f"and are given from a probability of 0.5: {some(uncut)}."
            )
        cuts = [0.5 if cut is None else cut for cut in found]
        return replace(finish, cuts=cuts, uncut=uncut, threshold=threshold, notes=notes)

    def answers(self, outputs: Outputs) -> Answers:
        """The confidence is that of all of an image's marks being right."""
        predicted = self._marks(outputs)
        return Answers(predicted, belief_in(predicted, outputs).prod(1))

    def in_cells(self, targets: Targets) -> list[str]:
        """A label that is unknown has a question mark."""
        return [
            BAR.join(self.classes[label] + ("?" if row[label] == UNKNOWN else "") for label in np.flatnonzero(row))
            for row in targets
        ]

    def in_words(self, targets: Targets) -> list[str]:
        return [cell.replace(BAR, ", ") or "no label" for cell in self.in_cells(targets)]

    def plain_guess(self, targets: Targets) -> Outputs:
        return np.asarray((targets == 1).sum(0) / (targets != UNKNOWN).sum(0).clip(1), np.float32)

    def guesses(self, values: Groups, targets: Targets, new_values: Groups) -> Outputs:
        known = np.where(targets == UNKNOWN, self.plain_guess(targets), targets)
        return means_by_value(values, known, new_values).astype(np.float32)

    def score(self, targets: Targets, outputs: Outputs, groups: Groups, of_one_view: Outputs) -> LabelScores:
        images = MarkedImages(targets, self._marks(outputs), outputs, groups)
        return images.scores(self.value("mean_ap", targets, of_one_view))

    def estimate(self, measure: str, targets: Targets, outputs: Outputs, groups: Groups) -> Estimate:
        return MarkedImages(targets, self._marks(outputs), outputs, groups).estimate(measure)

    def chance(self, measure: str, targets: Targets, guess: Outputs) -> float:
        """A random order has a higher average precision than one answer for all, the more so for a rare label."""
        if measure != "mean_ap":
            return super().chance(measure, targets, guess)
        known, present = (targets != UNKNOWN).sum(0), (targets == 1).sum(0)
        harmonic = np.cumsum(1 / np.arange(1, len(targets) + 1))[known - 1]
        expected = ((present - 1) / (known - 1).clip(1) * (known - harmonic) + harmonic) / known.clip(1)
        return float(expected[present > 0].mean()) if present.any() else 0

    def ranking(self, targets: Targets, outputs: Outputs) -> Ranking | None:
        return curves.ranking(_by_label(targets, outputs))

    def calibration(self, targets: Targets, outputs: Outputs) -> Calibration:
        """Of all known marks together: whether a label with some probability is present that often."""
        known = targets != UNKNOWN
        return curves.calibration(targets[known] == 1, outputs[known].astype(np.float64))

    def mistakes(self, targets: Targets, outputs: Outputs) -> Positions:
        wrong = np.flatnonzero(are_wrong(targets, self._marks(outputs)).any(1))
        return wrong[np.argsort(belief_in(targets[wrong], outputs[wrong]).prod(1), kind="stable")]

    def suspects(self, parts: Iterable[tuple[Targets, Outputs]]) -> Suspects:
        targets, outputs = joined(parts)
        belief = belief_in(targets, outputs).min(1)
        found = np.argsort(belief, kind="stable")[: np.sum(belief < _LEAST_BELIEF)]
        return Suspects(found, *self.answers(outputs[found]), 1 - belief[found].astype(float))

    def contrast(self, output: Outputs, target: Targets | None) -> Outputs:
        """For the marks that are wrong. Without a target, for the labels given, or else the likeliest."""
        [predicted] = self._marks(output[None])
        if target is None:
            return np.asarray(predicted | (output == output.max()), np.float32)
        return np.asarray(are_wrong(target, predicted) * (2 * predicted - 1), np.float32)

    def examples(self, targets: Targets) -> list[Positions]:
        return [np.flatnonzero(column == 1) for column in targets.T]

    def _marks(self, outputs: Outputs) -> NDArray[np.int8]:
        return (outputs >= np.array(self.finish.cuts or 0.5)).astype(np.int8)


def _by_label(targets: Targets, outputs: Outputs) -> Iterable[tuple[NDArray[np.bool_], Outputs]]:
    for marks, probabilities in zip(targets.T, outputs.T, strict=True):
        yield marks[marks != UNKNOWN] == 1, probabilities[marks != UNKNOWN]
