"""What may be wrong with a dataset: duplicates, leaks, doubtful labels and imbalance."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sabal.data.packed import SPLITS, TEST, TRAIN, VAL, Dataset, Pair
from sabal.files import write_csv
from sabal.report.results import Experiment, Runs


class Suspect(NamedTuple):
    row: int
    suggested: str | float
    in_words: str
    confidence: float | None  # in what is suggested
    doubt: float


@dataclass(frozen=True)
class Audit:
    data: Dataset
    ranked: list[Experiment]

    @cached_property
    def files(self) -> list[str]:
        return self.data.files()

    @cached_property
    def pairs(self) -> list[Pair]:
        return self.data.duplicates()

    @cached_property
    def pairs_by_splits(self) -> list[tuple[str, int, int]]:
        """Where pairs lie, and how many of them are exact and near."""
        names = ("training", "validation", "test")
        counts: dict[str, list[int]] = defaultdict(lambda: [0, 0])
        for one, other, alike in self.pairs:
            first, second = sorted(self.data.splits[[one, other]].tolist())
            place = f"within {names[first]}" if first == second else f"{names[first]} and {names[second]}"
            counts[place][alike < 1] += 1
        return [(place, exact, near) for place, (exact, near) in sorted(counts.items())]

    @cached_property
    def across(self) -> list[Pair]:
        return [pair for pair in self.pairs if self.data.splits[pair[0]] != self.data.splits[pair[1]]]

    @cached_property
    def within(self) -> list[Pair]:
        return [pair for pair in self.pairs if self.data.splits[pair[0]] == self.data.splits[pair[1]]]

    @cached_property
    def torn(self) -> list[Pair]:
        """Duplicates with different labels."""
        return [pair for pair in self.pairs if np.any(self.data.labels[pair[0]] != self.data.labels[pair[1]])]

    @cached_property
    def leaked(self) -> dict[str, np.ndarray]:
        """For each held-out image, whether a duplicate or its group is on the other side."""
        units, rows = self.data.units, self.data.rows
        return {
            "val": np.isin(units[rows(VAL)], units[rows(TRAIN)]),
            "test": np.isin(units[rows(TEST)], units[rows(TRAIN, VAL)]),
        }

    @property
    def leaking(self) -> list[int]:
        """The images with a duplicate, or one of their group, on a side that a model should know less of."""
        units, farthest = self.data.units, np.zeros(self.data.units.max() + 1, np.uint8)
        np.maximum.at(farthest, units, self.data.splits)
        return list(np.flatnonzero(self.data.splits < farthest[units]).tolist())

    def score_without_leaks(self, experiment: Experiment) -> float | None:
        return experiment.score_on(self.data, ~self.leaked["test"])

    def label(self, row: int) -> str:
        """In words."""
        return self.data.problem.in_words(self.data.labels[[row]])[0]

    @cached_property
    def extremes(self) -> list[tuple[str, int]]:
        """The largest class and the smallest, with their sizes."""
        sizes = list(zip(self.data.classes, self.data.problem.counts(self.data.labels), strict=True))
        return [extreme(sizes, key=lambda each: each[1]) for extreme in (max, min)]

    @cached_property
    def judges(self) -> dict[str, Runs]:
        """The models that are asked about labels, by the images that they did not train on."""
        validated = [each.validation for each in self.ranked if each.validation]
        widest = sorted(validated, key=lambda runs: not runs.folds)
        return dict(zip(["val"], widest, strict=False)) | dict(zip(["test"], self.ranked, strict=False))

    @cached_property
    def suspects(self) -> list[Suspect]:
        found: list[Suspect] = []
        for split, judge in self.judges.items():
            runs = [run for run in judge.runs if run.seed == judge.first.seed]
            problem = self.data.problem_with(judge.first.evaluation.finish)
            parts = (run.probabilities(split) for run in runs)
            doubted = problem.suspects((self.data.labels[rows], outputs) for rows, outputs in parts)
            rows = np.concatenate([run.rows(split) for run in runs])[doubted.positions]
            confidence = [None] * len(rows) if doubted.confidence is None else doubted.confidence.tolist()
            suggested = problem.in_cells(doubted.suggested), problem.in_words(doubted.suggested)
            found += map(Suspect, rows.tolist(), *suggested, confidence, doubted.doubt.tolist())
        return sorted(found, key=lambda suspect: -suspect.doubt)

    def write_suspects(self, file: Path) -> None:
        labels = self.data.problem.in_cells(self.data.labels[[each.row for each in self.suspects]])
        rows = (
            (self.files[row], SPLITS[self.data.splits[row]], label, other, sure and round(sure, 6), round(doubt, 6))
            for (row, other, _, sure, doubt), label in zip(self.suspects, labels, strict=True)
        )
        write_csv(file, ["file", "split", "label", "suggested", "confidence", "doubt"], rows)


def suspects_file(dataset: str) -> str:
    return f"suspect-labels/{dataset}.csv"
