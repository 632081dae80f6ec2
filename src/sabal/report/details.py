"""What the page shows of one model's answers on the test images."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest

import numpy as np
from numpy.typing import NDArray

from sabal.data.packed import Dataset
from sabal.report.results import Run

_MOST_BARS = 5
_MOST_MATRIX_CLASSES = 25
_MOST_TABLE_CLASSES = 200
_MOST_PER_CELL = 24


@dataclass(frozen=True)
class Example:
    row: int
    predicted: int
    bars: list[tuple[int, list[float]]]  # a class, and its probability in each column
    heat: list[list[float]] | None = None


@dataclass(frozen=True)
class Details:
    run: Run
    data: Dataset

    @cached_property
    def counts(self) -> Counter[tuple[int, int]]:
        return Counter({(label, answer): n for label, answer, n in self.run.test.confusion})

    @cached_property
    def confusions(self) -> list[tuple[int, int, int]]:
        """Label, answer and count of each kind of mistake, commonest first."""
        return [(label, answer, n) for (label, answer), n in self.counts.most_common() if label != answer]

    @cached_property
    def matrix_classes(self) -> list[int]:
        """Of many classes, those in the commonest mistakes."""
        confused = [label for *pair, _ in self.confusions for label in pair]
        return sorted(list(dict.fromkeys([*confused, *range(len(self.data.classes))]))[:_MOST_MATRIX_CLASSES])

    @cached_property
    def table_classes(self) -> list[int]:
        recalls = np.array(self.run.test.recall, float)
        return sorted(np.argsort(recalls, kind="stable")[:_MOST_TABLE_CLASSES].tolist())

    def cell_images(self) -> list[tuple[str, int, float]]:
        """A cell of the matrix, a row and its confidence, in the order in which they deserve a picture."""
        rows, shown = self._answers[0], set(self.matrix_classes)
        predicted, confidence = self.run.answers(self.data)
        order = np.argsort(-confidence, kind="stable")
        cells: dict[tuple[int, int], list[tuple[str, int, float]]] = defaultdict(list)
        for at, label, answer in zip(order, self.data.labels[rows[order]], predicted[order], strict=True):
            if label in shown and answer in shown and len(cell := cells[label, answer]) < _MOST_PER_CELL:
                cell.append((f"{label}-{answer}", int(rows[at]), round(float(confidence[at]), 3)))
        by_need = sorted(cells, key=lambda cell: (cell[0] == cell[1], -self.counts[cell]))
        return [image for turn in zip_longest(*map(cells.__getitem__, by_need)) for image in turn if image]

    def mistakes(self) -> list[Example]:
        rows, probabilities = self._answers
        return [
            self._example(each.row, [probabilities[np.searchsorted(rows, each.row)].tolist()], each.heat)
            for each in self.run.evaluation.mistakes
        ]

    def before_and_after(self) -> list[Example]:
        columns = (self.data.examples().tolist(), self.run.record.untrained_examples, self.run.evaluation.examples)
        return [self._example(row, [before, after]) for row, before, after in zip(*columns, strict=True)]

    @cached_property
    def _answers(self) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
        return self.run.probabilities("test")

    def _example(self, row: int, columns: list[list[float]], heat: list[list[float]] | None = None) -> Example:
        """The last of the `columns` of probabilities is the trained model's."""
        likeliest = self.data.problem.likeliest(np.array(columns[-1], np.float32))
        shown = sorted(list(dict.fromkeys([int(self.data.labels[row]), *likeliest]))[:_MOST_BARS], key=likeliest.index)
        return Example(row, likeliest[0], [(label, [column[label] for column in columns]) for label in shown], heat)
