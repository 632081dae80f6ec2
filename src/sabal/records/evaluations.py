"""evaluation.json: one model on the validation and test images. A score on which no image bears is None."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean

from sabal.config.measures import MEASURES
from sabal.errors import some
from sabal.records.finish import Finish
from sabal.records.runs import Allocation

ByClass = list[float | None]
Ends = list[float | None]


@dataclass(frozen=True)
class Scores:
    """What every task has. Each adds its own, with the ends of their 95% intervals."""

    images: int
    groups: int
    class_sizes: list[int]
    loss: float  # the same for every recipe, whatever it trained with

    def named(self, measure: str) -> float:
        """For a name that the user chose, as with `select_by`."""
        return float(getattr(self, measure))

    def interval(self, measure: str) -> tuple[float, float] | None:
        return _both(getattr(vars(self)["intervals"], measure))

    def by_class(self, measure: str) -> list[tuple[float | None, tuple[float, float] | None]]:
        """Each class's value, and its interval."""
        return list(zip(getattr(self, measure), map(_both, getattr(vars(self)["intervals"], measure)), strict=True))


def _both(ends: Ends) -> tuple[float, float] | None:
    low, high = ends
    return None if low is None or high is None else (low, high)


@dataclass(frozen=True)
class ClassIntervals:
    accuracy: Ends
    balanced_accuracy: Ends
    macro_f1: Ends
    precision: list[Ends]
    recall: list[Ends]
    f1: list[Ends]


@dataclass(frozen=True)
class ClassScores(Scores):
    accuracy: float
    balanced_accuracy: float
    macro_f1: float
    precision: ByClass
    recall: ByClass
    f1: ByClass
    intervals: ClassIntervals
    confusion: list[list[int]]  # label, answer, count
    accuracy_of_one_view: float


@dataclass(frozen=True)
class LabelIntervals:
    mean_ap: Ends
    macro_f1: Ends
    exact_match: Ends
    average_precision: list[Ends]
    precision: list[Ends]
    recall: list[Ends]
    f1: list[Ends]


@dataclass(frozen=True)
class LabelScores(Scores):
    mean_ap: float
    macro_f1: float
    exact_match: float  # the share of images whose known labels are all right
    average_precision: ByClass
    precision: ByClass
    recall: ByClass
    f1: ByClass
    intervals: LabelIntervals
    mean_ap_of_one_view: float


@dataclass(frozen=True)
class NumberIntervals:
    mae: Ends
    rmse: Ends
    r2: Ends


@dataclass(frozen=True)
class NumberScores(Scores):
    mae: float
    rmse: float
    r2: float
    intervals: NumberIntervals
    covered: float | None  # the share of true numbers that lie within their prediction's interval
    mae_of_one_view: float


AnyScores = ClassScores | LabelScores | NumberScores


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
    val: AnyScores | None
    test: AnyScores | None  # a fold's model is never shown the test images, and has nothing that follows from them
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

    headline: str  # the name of one of the scores
    scores: AnyScores
    without_seen: AnyScores | None
    seen: list[str]  # the files that it was trained or validated on
    missing_classes: list[str]
    new_classes: dict[str, int]  # with their images, which are not scored
    unfamiliar: int | None
    notes: list[str]

    def warnings(self) -> list[str]:
        lines = []
        if self.seen:
            rest = f" Without them, it has {quoted(self.without_seen, self.headline)}." if self.without_seen else ""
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


def quoted(scores: Scores, measure: str) -> str:
    return f"{MEASURES[measure].words} {MEASURES[measure].text(scores.named(measure))}"


def merit(evaluations: Sequence[Evaluation], measure: str) -> tuple[float, float]:
    """Of some runs' validation scores; the higher, the better. The loss breaks ties, which small sets often give."""
    score, loss = (fmean(each.val.named(name) for each in evaluations if each.val) for name in (measure, "loss"))
    return MEASURES[measure].merit(float(f"{score:.12g}")), -loss
