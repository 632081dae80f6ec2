"""A number for each image: predicted against true, and the residuals."""

from collections.abc import Iterator

import numpy as np

from sabal.config.measures import MEASURES
from sabal.data.packed import TRAIN
from sabal.problems.problem import Outputs
from sabal.problems.regression import fences
from sabal.records.evaluations import NumberScores
from sabal.report import figures
from sabal.report.references import Bibliography
from sabal.report.views.view import Bar, Plot, View
from sabal.report.words import counted, percent


class NumberView(View):
    template = "numbers.html"
    splitting = "within ranges of their number"
    of_scores = (
        "The errors are in the number's own units, and the root mean squared error counts large ones more. R² is the "
        "share of the number's variance that the model explains. The last row always answers with the median of the "
        "training images."
    )
    of_mistakes = "✓ is the label. The heat map is brightest where covering the image most shrinks the error."

    def bars(self, row: int, columns: list[Outputs]) -> list[Bar]:
        """Each reaches as far as its number does, within the range of the labels."""
        low, reach = self.data.labels.min(), np.ptp(self.data.labels)

        def cells(numbers: np.ndarray) -> list[tuple[str, float]]:
            lengths = ((numbers - low) / reach).clip(0, 1).tolist()
            return list(zip(self.problem.in_words(numbers), lengths, strict=True))

        true, predicted = np.full(len(columns), self.data.labels[row]), self.problem.answers(np.stack(columns))[0]
        return [Bar(self.data.classes[0], True, cells(true)), Bar("predicted", False, cells(predicted))]

    def labels_in_words(self) -> str:
        low, high = self.problem.in_words(np.array([self.data.labels.min(), self.data.labels.max()]))
        return f"with a number ({self.data.classes[0]}) from {low} to {high}"

    def error_plots(self) -> list[Plot]:
        both, name = (self.labels, self.problem.answers(self.outputs).predicted), self.data.classes[0]
        dashes = "" if self.problem.margin is None else " Nine in ten should lie between the dashed lines."
        return [
            Plot(
                "predicted against true",
                figures.predicted_against_true(*both, name),
                f"The predictions of {self.subject}. Exact ones lie on the dotted line. At most 1,000 are drawn.",
            ),
            Plot(
                "residuals",
                figures.residuals(*both, name, self.problem.margin),
                f"The residuals of {self.subject}.{dashes} A slope or a fan shows where it is biased or less sure.",
            ),
        ]

    def trust(self) -> str:
        test = self.run.test
        assert isinstance(test, NumberScores)
        if (margin := self.problem.margin) is None:
            return ""
        return (
            f"Each prediction has a 90% interval of {MEASURES['mae'].text(margin, 1)} either way, from the errors "
            f"on {counted(self.run.evaluation.finish.held_out, 'held-out image')}. It held the true number for "
            f"{percent(test.covered, 1)} of the test images."
        )

    def finish_in_words(self, images: str, sources: Bibliography) -> Iterator[str]:
        yield "For training, the numbers were standardised by the mean and standard deviation of the training images."
        numbers = self.data.labels[self.data.rows(TRAIN)]
        if wild := int(np.sum(numbers != numbers.clip(*fences(numbers)))):
            yield f"Those were computed after winsorising {counted(wild, 'extreme number')}."
        if self.run.evaluation.finish.calibration:
            yield f"Its output was corrected by a slope and an offset, fitted on {images}."
        if self.problem.margin is not None:
            yield f"Predictions got 90% conformal intervals{sources.cite('lei2018')} from the errors on {images}."

    def intervals_in_words(self, units: str, sources: Bibliography) -> str:
        return f"Intervals of scores are Student's for the logarithm of the error, from a jackknife over {units}."
