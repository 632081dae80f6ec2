"""A number for each image. A target is in the user's units, and an output is in spreads from the centre."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sabal.config.tasks import REGRESSION, TASKS
from sabal.errors import SabalError
from sabal.problems import strata
from sabal.problems.problem import Answers, Groups, Outputs, Positions, Problem, Stated, Suspects, Targets, joined
from sabal.records.datasets import Units
from sabal.records.evaluations import NumberScores
from sabal.records.finish import Aim, Finish
from sabal.statistics import number_scores, thresholds
from sabal.statistics.jackknife import Estimate, Floats
from sabal.statistics.subgroups import Mask, chance_of_errors, means_by_value

LARGEST = 1e60  # whose squares, and theirs, are still numbers
_FENCE = 5  # times the range of the middle nine tenths
_SUSPECT = 4  # times the error that three images in four stay within


def fences(numbers: Floats) -> tuple[float, float]:
    """Beyond these a number is more likely a slip than a measurement."""
    low, high = np.quantile(numbers, [0.05, 0.95], method="nearest").tolist()
    reach = _FENCE * (high - low) or math.inf
    return low - reach, high + reach


class Regression(Problem):
    task = TASKS[REGRESSION]
    interval_columns = ("low", "high")

    @staticmethod
    def labels_in(array: NDArray[Any], place: str) -> list[float]:
        if array.size != len(array) or array.dtype.kind not in "buif":
            raise SabalError(f"{place} should have one number for each image")
        numbers = array.ravel().astype(np.float64)
        for row in np.flatnonzero(~(np.abs(numbers) <= LARGEST))[:1]:
            raise SabalError(f"{place} has {numbers[row]} in row {row}, counted from 0; expected a finite number")
        return list(numbers.tolist())

    def targets(self, labels: Sequence[float]) -> Targets:
        return np.array(labels, np.float64)

    def units_of(self, targets: Targets) -> Units:
        """A wild number counts as if it were at the fence. The sums are exact, so that all machines agree."""
        targets = targets.clip(*fences(targets))
        centre = math.fsum(targets) / len(targets)
        spread = math.sqrt(math.fsum((targets - centre) ** 2) / len(targets))
        if np.ptp(targets) == 0 or spread < 1 / LARGEST:
            raise SabalError(f"all of its training images have the number {centre:g}, so there is nothing to learn")
        return Units(centre, spread)

    def strata(self, targets: Targets) -> NDArray[np.int64]:
        return strata.of_numbers(targets)

    def counts(self, targets: Targets) -> list[int]:
        return [len(targets)]

    def fitted(self, finish: Finish, targets: Targets, outputs: Outputs, aim: Aim | None) -> Finish:
        errors = self._errors(targets, outputs) / self.units.spread
        if finish.calibration:  # whose two numbers were fitted to these very images
            errors *= len(errors) / (len(errors) - 2)
        if (margin := thresholds.for_coverage(errors)) is not None:
            return replace(finish, margin=round(margin, 4))
        note = (
            f"Its predictions have no intervals: that needs {thresholds.FEWEST_FOR_COVERAGE} validation images, and "
            f"it had {len(targets)}. Add images, or raise split.val."
        )
        return replace(finish, notes=[*finish.notes, note])

    def answers(self, outputs: Outputs) -> Answers:
        return Answers(self._numbers(outputs), None)

    def in_cells(self, targets: Targets) -> list[float]:
        return list(targets.tolist())

    def in_words(self, targets: Targets) -> list[str]:
        """To about a hundredth of the spread."""
        decimals = self._decimals(2)
        if abs(decimals) > 8:
            return [f"{number:.4g}" for number in targets.tolist()]
        texts = (f"{number:z,.{max(0, decimals)}f}" for number in targets.tolist())
        return [text.rstrip("0").rstrip(".") if "." in text else text for text in texts]

    def stated(self, outputs: Outputs) -> list[Stated]:
        decimals, margin, stated = self._decimals(6), self.margin, []
        for number in self._numbers(outputs).tolist():
            ends = [] if margin is None else [round(number + sign * margin, decimals) for sign in (-1, 1)]
            stated.append(Stated(round(number, decimals), None, *ends))
        return stated

    @property
    def probability_columns(self) -> list[str]:
        return []

    def plain_guess(self, targets: Targets) -> Outputs:
        return self._in_spreads(np.array([np.median(targets)]))

    def guesses(self, values: Groups, targets: Targets, new_values: Groups) -> Outputs:
        return self._in_spreads(means_by_value(values, targets[:, None], new_values))

    def score(self, targets: Targets, outputs: Outputs, groups: Groups, of_one_view: Outputs) -> NumberScores:
        predicted, from_one_view = self._numbers(outputs), self._numbers(of_one_view)
        return number_scores.score(targets, predicted, groups, from_one_view, self.units.spread, self.margin)

    def estimate(self, measure: str, targets: Targets, outputs: Outputs, groups: Groups) -> Estimate:
        return number_scores.estimate(measure, targets, self._numbers(outputs), groups)

    def chance_of_gap(self, targets: Targets, outputs: Outputs, groups: Groups, own: Mask) -> float:
        return chance_of_errors(self._errors(targets, outputs), groups, own)

    def mistakes(self, targets: Targets, outputs: Outputs) -> Positions:
        return np.argsort(-self._errors(targets, outputs), kind="stable")

    def suspects(self, parts: Iterable[tuple[Targets, Outputs]]) -> Suspects:
        targets, outputs = joined(parts)
        errors = self._errors(targets, outputs)
        limit = _SUSPECT * np.quantile(errors, 0.75)
        found = self.mistakes(targets, outputs)[: np.sum(errors > limit)]
        suggested = np.array([each.predicted for each in self.stated(outputs[found])], np.float64)
        return Suspects(found, suggested, None, errors[found] / (errors[found] + limit))

    def contrast(self, output: Outputs, target: Targets | None) -> Outputs:
        """Without a target, away from the centre."""
        is_above = self._numbers(output[None]) > (self.units.centre if target is None else target)
        return np.where(is_above, 1, -1).astype(np.float32)

    def examples(self, targets: Targets) -> list[Positions]:
        """From the lowest number to the highest."""
        return [np.argsort(targets, kind="stable")]

    def _numbers(self, outputs: Outputs) -> Floats:
        return self.units.centre + self.units.spread * outputs[:, 0].astype(np.float64)

    def _in_spreads(self, numbers: Floats) -> Outputs:
        return ((numbers - self.units.centre) / self.units.spread).astype(np.float32)

    def _errors(self, targets: Targets, outputs: Outputs) -> Floats:
        return np.asarray(np.abs(self._numbers(outputs) - targets))

    def _decimals(self, digits: int) -> int:
        return digits - round(math.log10(self.units.spread))
