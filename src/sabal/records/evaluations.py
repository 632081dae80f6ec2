"""evaluation.json: one model on the validation and test images. A score on which no image bears is None."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean

from sabal.errors import some
from sabal.records.finish import Finish
from sabal.records.runs import Allocation

ByClass = list[float | None]


@dataclass(frozen=True)
class Intervals:
    """The ends of each score's 95% interval."""

    accuracy: list[float | None]
    balanced_accuracy: list[float | None]
    macro_f1: list[float | None]
    precision: list[list[float | None]]
    recall: list[list[float | None]]
    f1: list[list[float | None]]


@dataclass(frozen=True)
class Scores:
    images: int
    groups: int
    class_sizes: list[int]
    loss: float
    accuracy: float
    balanced_accuracy: float
    macro_f1: float
    precision: ByClass
    recall: ByClass
    f1: ByClass
    intervals: Intervals
    confusion: list[list[int]]  # label, answer, count
    accuracy_of_one_view: float

    def named(self, measure: str) -> float:
        """For a name that the user chose, as with `select_by`."""
        return float(getattr(self, measure))


@dataclass(frozen=True)
class Ranking:
    positive: int | None  # of two classes, the one whose curves these are
    roc: list[float]
    precision: list[float]
    auc: ByClass
    average_precision: ByClass


@dataclass(frozen=True)
class Calibration:
    counts: list[int]  # for each bin of confidence
    confidence: list[float | None]
    accuracy: list[float | None]
    mean_confidence: float
    error: float  # the expected calibration error


@dataclass(frozen=True)
class Mistake:
    row: int
    heat: list[list[float]]


@dataclass(frozen=True)
class Layer:
    name: str
    kind: str
    shape: list[int]
    parameters: int


@dataclass(frozen=True)
class Evaluation:
    val: Scores | None
    test: Scores | None  # a fold's model is never shown the test images, and has none of what follows from them
    weights_sha256: str
    allocation: Allocation
    scoring_seconds: float
    views: int
    parameters: int
    ranking: Ranking | None = None
    calibration: Calibration | None = None
    mistakes: list[Mistake] = field(default_factory=list)
    layers: list[Layer] = field(default_factory=list)
    examples: list[list[float]] = field(default_factory=list)  # probabilities for `Dataset.examples`
    finish: Finish = field(default_factory=Finish)
    unfamiliar: int | None = None  # test images

    def on(self, split: str) -> Scores | None:
        return self.val if split == "val" else self.test


@dataclass(frozen=True)
class OtherEvaluation:
    """One model on labelled images from elsewhere."""

    scores: Scores
    without_seen: Scores | None
    seen: list[str]  # the files that it was trained or validated on
    missing_classes: list[str]
    new_classes: dict[str, int]  # with their images, which are not scored
    unfamiliar: int | None
    notes: list[str]

    def warnings(self) -> list[str]:
        lines = []
        if self.seen:
            rest = f" Without them, its accuracy is {self.without_seen.accuracy:.2%}." if self.without_seen else ""
            lines.append(
                f"The model was trained or validated on {len(self.seen):,} of these images, which flatters its scores: "
                f"{some(self.seen)}.{rest}"
            )
        if self.new_classes:
            counts = some(f"{name} ({count:,})" for name, count in self.new_classes.items())
            lines.append(f"Classes that are new to the model were left out: {counts}.")
        if self.missing_classes:
            lines.append(f"Some of the model's classes are missing here: {some(self.missing_classes)}.")
        return lines + self.notes


def merit(evaluations: Sequence[Evaluation], measure: str) -> tuple[float, float]:
    """Of some runs' validation scores; the higher, the better. The loss breaks ties, which small sets often give."""
    score, loss = (fmean(each.val.named(name) for each in evaluations if each.val) for name in (measure, "loss"))
    return -score if measure == "loss" else round(score, 12), -loss
