"""One class for each image: the confusion matrix, and the images in its cells."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import zip_longest

import numpy as np

from sabal.problems.problem import Outputs
from sabal.records.evaluations import ClassScores
from sabal.report import figures, table
from sabal.report.drawing import Drawing
from sabal.report.references import Bibliography
from sabal.report.table import Table
from sabal.report.views.view import AREA, MOST_BARS, MOST_IN_MATRIX, Bar, Plot, View, matrix_table, share_bar
from sabal.report.words import counted, percent, points

_MOST_PER_CELL = 24
_CLEAR_GAP = 0.03  # between confidence and accuracy


class ClassView(View):
    template = "classes.html"
    splitting = "within each class"
    of_scores = (
        "Balanced accuracy is the mean of the classes' recalls, and macro F1 the mean of their F1 scores, so a rare "
        "class counts as much as a common one. The log loss is plain cross-entropy, whatever a recipe trained with. "
        "The last row always answers with the commonest training class."
    )
    of_mistakes = "✓ is the label. The heat map is brightest where covering the image most weakens the wrong answer."

    @property
    def test(self) -> ClassScores:
        assert isinstance(self.run.test, ClassScores)
        return self.run.test

    @cached_property
    def counts(self) -> Counter[tuple[int, int]]:
        return Counter({(label, answer): n for label, answer, n in self.test.confusion})

    @cached_property
    def confusions(self) -> list[tuple[int, int, int]]:
        """Label, answer and count of each kind of mistake, commonest first."""
        return [(label, answer, n) for (label, answer), n in self.counts.most_common() if label != answer]

    @cached_property
    def matrix_classes(self) -> list[int]:
        """Of many classes, those in the commonest mistakes."""
        confused = [label for *pair, _ in self.confusions for label in pair]
        return sorted(list(dict.fromkeys([*confused, *range(len(self.data.classes))]))[:MOST_IN_MATRIX])

    def matrix(self) -> tuple[Table, Drawing]:
        shown = self.matrix_classes
        counts = np.array([[self.counts[label, answer] for answer in shown] for label in shown])
        names, sizes = [self.data.classes[label] for label in shown], np.array(self.test.class_sizes)[shown]
        caption = f"Images by their label, in rows, and the answer of {self.subject}."
        drawing = figures.matrix(counts, np.sqrt(counts / sizes.clip(1)[:, None]), names, "label", "answer")
        return matrix_table(f"{self.experiment.path} confusion matrix", caption, "Label", names, counts), drawing

    def by_class(self) -> Table:
        ranking = self.run.evaluation.ranking
        areas = [table.score(AREA, area) for area in ranking.average_precision] if ranking else []
        return self._by_class([("Average precision", areas)] if areas else [])

    def cell_images(self) -> list[tuple[str, int, float]]:
        """A cell of the matrix, a row and its confidence, in the order in which they deserve a picture."""
        shown, (predicted, confidence) = set(self.matrix_classes), self.problem.answers(self.outputs)
        assert confidence is not None
        order = np.argsort(-confidence, kind="stable")
        cells: dict[tuple[int, int], list[tuple[str, int, float]]] = defaultdict(list)
        for at, label, answer in zip(order, self.labels[order], predicted[order], strict=True):
            if label in shown and answer in shown and len(cell := cells[label, answer]) < _MOST_PER_CELL:
                cell.append((f"{label}-{answer}", int(self.rows[at]), round(float(confidence[at]), 3)))
        by_need = sorted(cells, key=lambda cell: (cell[0] == cell[1], -self.counts[cell]))
        return [image for turn in zip_longest(*map(cells.__getitem__, by_need)) for image in turn if image]

    def bars(self, row: int, columns: list[Outputs]) -> list[Bar]:
        likeliest, truth = np.argsort(-columns[-1], kind="stable").tolist(), int(self.data.labels[row])
        shown = sorted(list(dict.fromkeys([truth, *likeliest]))[:MOST_BARS], key=likeliest.index)
        return [
            share_bar(self.data.classes[label], label == truth, [float(column[label]) for column in columns])
            for label in shown
        ]

    def own_plots(self) -> Iterator[Plot]:
        bins, ranking = self.run.evaluation.calibration, self.run.evaluation.ranking
        assert bins
        gap, so = bins.mean_confidence - self.test.accuracy, ""
        if abs(gap) > _CLEAR_GAP:
            so = ", so it is too sure of itself" if gap > 0 else ", so it is less sure than it could be"
        yield Plot(
            "calibration",
            figures.reliability(bins, "confidence", "share that is right"),
            f"Calibration of {self.subject}. Its mean confidence is {percent(bins.mean_confidence, 1)}{so}; confidence "
            f"and accuracy differ by {points(bins.error)} points on average. Larger dots hold more images.",
        )
        if ranking and ranking.positive is not None:
            yield from self._curves(f"for finding “{self.data.classes[ranking.positive]}”")
        else:
            yield from self._curves("as a mean of each class against the rest")

    def trust(self) -> str:
        finish, bins = self.run.evaluation.finish, self.run.evaluation.calibration
        if not (finish.calibration and bins):
            return ""
        return (
            f"Its confidence was calibrated on {counted(finish.held_out, 'held-out image')}. On the test images it was "
            f"{percent(bins.mean_confidence, 1)} on average, and {percent(self.test.accuracy, 1)} of the answers were "
            "right."
        )

    def finish_in_words(self, images: str, sources: Bibliography) -> Iterator[str]:
        if self.run.evaluation.finish.calibration:
            yield f"Its probabilities were calibrated by temperature scaling{sources.cite('guo2017')} on {images}."
        yield from self._threshold_in_words()
