"""Several labels for each image: the scores of each, and which are confused or occur together."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from sabal.config.measures import MEASURES
from sabal.errors import some
from sabal.problems.problem import Outputs
from sabal.report import figures, table
from sabal.report.drawing import Drawing
from sabal.report.references import Bibliography
from sabal.report.table import Table
from sabal.report.views.view import MOST_BARS, MOST_IN_MATRIX, Bar, Plot, View, matrix_table, share_bar
from sabal.report.words import counted, percent, points
from sabal.statistics.label_scores import UNKNOWN, belief_in


class LabelView(View):
    template = "labels.html"
    splitting = "within each common combination of labels, or else by their rarest label"
    of_scores = (
        "A label's average precision is the area under its curve of precision and recall, and needs no threshold. "
        "Macro F1 is the mean of the labels' F1 scores, and the exact match is the share of images with every known "
        "label right. The log loss is plain binary cross-entropy. The last row gives every image the same answer."
    )
    of_mistakes = (
        "✓ is a label that the image has, and ? one that is unknown. The heat map is brightest where covering the "
        "image most weakens what is wrong in the answer."
    )

    def by_label(self) -> Table:
        test, cuts = self.run.test, self.run.evaluation.finish.cuts or [0.5] * len(self.data.classes)
        precisions = zip(test.by_class("average_precision"), test.class_sizes, strict=True)
        return self._by_class(
            [
                ("Average precision", [table.estimate(MEASURES["mean_ap"], *each, size) for each, size in precisions]),
                ("Threshold", [table.number(cut, f"{cut:.3g}") for cut in cuts]),
            ]
        )

    def together(self) -> tuple[Table, Drawing]:
        present = (self.data.labels[:, self._shown] == 1).astype(np.float64)
        counts = (present.T @ present).astype(int)
        caption = f"Images that have both labels, among all {len(present):,}. The diagonal has each label's own."
        return self._matrix("labels together", caption, counts, np.diag(counts), "label", "also has")

    def confused(self) -> tuple[Table, Drawing]:
        marks, predicted = self.labels[:, self._shown], self.problem.answers(self.outputs).predicted[:, self._shown]
        missed, mistaken = (marks == 1) & (predicted == 0), (marks == 0) & (predicted == 1)
        counts = (missed.T.astype(np.float64) @ mistaken).astype(int)
        caption = f"Images in which the row's label was missed and the column's wrongly given, by {self.subject}."
        return self._matrix("labels confused", caption, counts, (marks == 1).sum(0), "missed", "wrongly given")

    def bars(self, row: int, columns: list[Outputs]) -> list[Bar]:
        marks = self.data.labels[row]
        least_believed = np.argsort(belief_in(marks, columns[-1]), kind="stable")[:MOST_BARS].tolist()
        return [
            share_bar(
                ("? " if marks[label] == UNKNOWN else "") + self.data.classes[label],
                marks[label] == 1,
                [float(column[label]) for column in columns],
            )
            for label in sorted(least_believed, key=lambda label: -columns[-1][label])
        ]

    def own_plots(self) -> Iterator[Plot]:
        bins = self.run.evaluation.calibration
        assert bins
        yield Plot(
            "calibration",
            figures.reliability(bins, "probability of a label", "share that has it"),
            f"Calibration of {self.subject}, for all labels together. Probability and share differ by "
            f"{points(bins.error)} points on average. Larger dots hold more images.",
        )
        yield from self._curves("as a mean over the labels")

    def trust(self) -> str:
        finish, confidence = self.run.evaluation.finish, self.problem.answers(self.outputs).confidence
        if not finish.calibration or confidence is None:
            return ""
        return (
            f"Its labels' calibrations and thresholds come from {counted(finish.held_out, 'held-out image')}. On "
            f"the test images its confidence in a whole answer was {percent(float(confidence.mean()), 1)} on average, "
            f"and {percent(self.run.test.named('exact_match'), 1)} of them were right."
        )

    def finish_in_words(self, images: str, sources: Bibliography) -> Iterator[str]:
        if unknown := int(np.sum(self.data.labels == UNKNOWN)):
            yield f"Labels that were unknown for an image ({unknown:,} in all) were neither learnt from nor scored."
        if not self.run.evaluation.finish.calibration:
            yield "A label was given from a probability of 0.5."
            return
        yield (
            f"On {images}, each label's probability was calibrated by Platt scaling{sources.cite('platt1999')}, and "
            f"its threshold was set to half of its best F1 score"
            f", which maximises F1 for calibrated probabilities{sources.cite('lipton2014')}."
        )
        if uncut := self.run.evaluation.finish.uncut:
            yield (
                f"Labels that were too rare or too hard for that ({some(uncut, 20)}) kept a threshold of 0.5, and any "
                "that none of those images had was not calibrated."
            )
        yield from self._threshold_in_words()

    @cached_property
    def _shown(self) -> list[int]:
        """Of many labels, the commonest."""
        return sorted(np.argsort(-np.array(self.run.test.class_sizes), kind="stable")[:MOST_IN_MATRIX].tolist())

    def _matrix(
        self, name: str, caption: str, counts: np.ndarray, sizes: np.ndarray, down: str, across: str
    ) -> tuple[Table, Drawing]:
        names = [self.data.classes[label] for label in self._shown]
        if len(names) < len(self.data.classes):
            caption += f" These are the {len(names)} commonest labels."
        drawing = figures.matrix(counts, np.sqrt(counts / sizes.clip(1)[:, None]), names, down, across)
        return matrix_table(f"{self.experiment.path} {name}", caption, down.capitalize(), names, counts), drawing
