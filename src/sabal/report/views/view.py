"""What the views of all tasks share."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from sabal.config.measures import SHARE, Measure
from sabal.data.packed import TEST, Dataset
from sabal.errors import some
from sabal.problems.problem import Outputs
from sabal.report import figures, table
from sabal.report.drawing import Drawing
from sabal.report.network_in_words import loss_in_words
from sabal.report.references import Bibliography
from sabal.report.results import Experiment
from sabal.report.table import Cell, Column, Table, text_column
from sabal.report.words import counted

MOST_BARS = 5
MOST_IN_MATRIX = 25
_MOST_TABLE_CLASSES = 200
AREA = Measure("area")
_BY_CLASS = {"precision": "Precision", "recall": "Recall", "f1": "F1"}


class Plot(NamedTuple):
    name: str
    drawing: Drawing
    caption: str


class Bar(NamedTuple):
    name: str
    is_true: bool
    cells: list[tuple[str, float]]  # in each column, a text and the length of its bar


class Example(NamedTuple):
    row: int
    bars: list[Bar]
    heat: list[list[float]] | None = None


class View(ABC):
    template: ClassVar[str]
    splitting: ClassVar[str]  # how the splits are stratified
    of_scores: ClassVar[str]  # what the overall ones mean
    of_mistakes: ClassVar[str]

    def __init__(self, experiment: Experiment, data: Dataset) -> None:
        self.experiment, self.run, self.data = experiment, experiment.first, data
        self.rows = data.rows(TEST)
        self.labels, self.problem = data.labels[self.rows], data.problem_with(self.run.evaluation.finish)

    @cached_property
    def outputs(self) -> Outputs:
        return self.run.probabilities("test")[1]

    @property
    def subject(self) -> str:
        """For a caption."""
        return f"{self.experiment.name} with seed {self.run.seed}, on {counted(len(self.rows), 'test image')}"

    @abstractmethod
    def bars(self, row: int, columns: list[Outputs]) -> list[Bar]:
        """The last of the `columns` is the trained model's output."""

    def own_plots(self) -> Iterator[Plot]:
        """Those that follow the learning curves."""
        return iter(())

    @abstractmethod
    def finish_in_words(self, images: str, sources: Bibliography) -> Iterator[str]:
        """For the methods: what was fitted on those held-out `images`."""

    def intervals_in_words(self, units: str, sources: Bibliography) -> str:
        return f"Intervals are Wilson's{sources.cite('wilson1927')}, for a sample size from a jackknife over {units}."

    @abstractmethod
    def trust(self) -> str:
        """Whether what it says of its own certainty held on the test images."""

    def labels_in_words(self) -> str:
        return f"and {counted(len(self.data.classes), self.problem.task.noun)} ({some(self.data.classes, 20)})"

    def never_predicted(self) -> list[int]:
        """The classes that test images have, and that it gives to none."""
        answered, sizes = self.problem.counts(self.problem.answers(self.outputs).predicted), self.run.test.class_sizes
        return [label for label, size in enumerate(sizes) if size and not answered[label]]

    def mistakes(self) -> list[Example]:
        return [
            Example(each.row, self.bars(each.row, [self.outputs[np.searchsorted(self.rows, each.row)]]), each.heat)
            for each in self.run.evaluation.mistakes
        ]

    def before_and_after(self) -> list[Example]:
        columns = (self.data.examples().tolist(), self.run.record.untrained_examples, self.run.evaluation.examples)
        return [
            Example(row, self.bars(row, list(np.array(both, np.float32)))) for row, *both in zip(*columns, strict=True)
        ]

    def plots(self) -> list[Plot]:
        learnt, running = self.experiment.validation or self.experiment, self.problem.task.running
        settings = learnt.first.record.identity.settings
        whose = f" of its leading network, {settings.model}," if self.run.record.members else ""
        over = "by epoch" + (", over the folds" if learnt.folds else "")
        return [
            Plot(
                "loss by epoch",
                figures.learning_curve(learnt, "loss", Measure("the recipe's loss")),
                f"The recipe's loss{whose} {over}: {loss_in_words(settings, Bibliography(silent=True))}. Training "
                "figures are taken with any dropout and augmentation on.",
            ),
            Plot(
                f"{running} by epoch",
                figures.learning_curve(learnt, "accuracy", Measure(running, is_share=True)),
                f"The {running}{whose} {over}, before any calibration.",
            ),
            *self.own_plots(),
        ]

    def _curves(self, subject: str) -> Iterator[Plot]:
        if self.run.evaluation.ranking:
            yield Plot("ROC curve", figures.roc_curve(self.experiment), f"ROC curve on the test images, {subject}.")
            caption = f"Precision and recall on the test images, {subject}."
            yield Plot("precision and recall", figures.precision_curve(self.experiment), caption)

    def _by_class(self, more: Sequence[tuple[str, list[Cell]]]) -> Table:
        """With `more` columns at its end."""
        test, ranking, noun = self.run.test, self.run.evaluation.ranking, self.problem.task.noun
        scores = {title: test.by_class(name) for name, title in _BY_CLASS.items()}
        recalls = np.array([value for value, _ in scores["Recall"]], float)
        shown = sorted(np.argsort(recalls, kind="stable")[:_MOST_TABLE_CLASSES].tolist())
        if ranking:
            more = [*more, ("ROC area", [table.score(AREA, area) for area in ranking.auc])]
        rows = [
            [
                Cell(self.data.classes[label]),
                table.count(size := test.class_sizes[label]),
                *(table.estimate(SHARE, own[label][0], own[label][1], size) for own in scores.values()),
                *(cells[label] for _, cells in more),
            ]
            for label in shown
        ]
        columns = [text_column(noun.capitalize()), *map(Column, ["Images", *scores, *(title for title, _ in more)])]
        caption = f"Scores by {noun} of {self.subject}, with 95% intervals."
        if len(shown) < len(recalls):
            caption += f" These {len(shown)} have the lowest recall; the run's evaluation.json has all."
        return Table(f"{self.experiment.path} by {noun}", caption, columns, rows, style="by-class")

    def _threshold_in_words(self) -> Iterator[str]:
        if threshold := self.run.evaluation.finish.threshold:
            aim = threshold.aim
            yield f"A threshold for {100 * aim.share:g}% {aim.measure} of “{aim.label}” was set on the same images."


def share_bar(name: str, is_true: bool, shares: list[float]) -> Bar:
    return Bar(name, is_true, [(SHARE.text(share, 0), share) for share in shares])


def matrix_table(name: str, caption: str, corner: str, names: list[str], counts: np.ndarray) -> Table:
    rows = [[Cell(label), *map(table.count, row)] for label, row in zip(names, counts.tolist(), strict=True)]
    return Table(name, caption, [text_column(corner), *map(Column, names)], rows)
