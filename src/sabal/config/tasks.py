"""What a dataset's labels may mean, as far as the config must know. `problems/` has the rest."""

from dataclasses import dataclass, field
from typing import Any

SINGLE_LABEL, MULTI_LABEL, REGRESSION = "single-label", "multi-label", "regression"


@dataclass(frozen=True)
class Task:
    name: str
    overall: tuple[str, ...]  # its scores of a whole set; the first is the usual one to quote
    select_by: str  # unless the config says otherwise
    fair: str  # a score from 0 to 1 that guessing the commonest answer does not flatter
    by_image: str  # a score that is a mean over images, and so suits any part of a set
    running: str  # in words, the score that training follows beside its loss
    like_running: str  # the score of a whole set that is nearest to that
    noun: str  # for one of a dataset's `classes`
    by_class: tuple[str, ...] = ("precision", "recall", "f1")
    defaults: dict[str, Any] = field(default_factory=dict)  # in place of a recipe's, unless the user gives others
    settled: dict[str, Any] = field(default_factory=dict)  # whatever a recipe says
    unfit: dict[str, str] = field(default_factory=dict)  # the settings that cannot serve, with why

    @property
    def headline(self) -> str:
        return self.overall[0]

    @property
    def measures(self) -> tuple[str, ...]:
        return (*self.overall, "loss")

    @property
    def scored(self) -> tuple[str, ...]:
        """Those that tell a reader something. A number's loss is only its mean absolute error again."""
        return self.measures if self.by_class else self.overall


_NO_SOFTMAX = {"softmax": "a softmax chooses one class"}
_NO_CLASSES = dict.fromkeys(("class_weights", "label_smoothing", "threshold"), "a number has no classes")
TASKS = {
    SINGLE_LABEL: Task(
        name=SINGLE_LABEL,
        overall=("accuracy", "balanced_accuracy", "macro_f1"),
        select_by="balanced_accuracy",
        fair="balanced_accuracy",
        by_image="accuracy",
        running="accuracy",
        like_running="accuracy",
        noun="class",
    ),
    MULTI_LABEL: Task(
        name=MULTI_LABEL,
        overall=("mean_ap", "macro_f1", "exact_match"),
        select_by="mean_ap",
        fair="mean_ap",
        by_image="exact_match",
        running="exact match",
        like_running="exact_match",
        noun="label",
        settled={"loss": "binary"},
        unfit=_NO_SOFTMAX | {"loss": "this loss chooses one class"},
    ),
    REGRESSION: Task(
        name=REGRESSION,
        overall=("mae", "rmse", "r2"),
        select_by="mae",
        fair="r2",
        by_image="mae",
        running="variance explained",
        like_running="r2",
        noun="number",
        by_class=(),
        defaults=dict.fromkeys(("rotate", "zoom", "colour", "jitter"), 0.0),  # a number may be an angle, area or shade
        settled={"loss": "smooth-l1", "label_smoothing": 0.0},
        unfit=_NO_SOFTMAX | _NO_CLASSES | {"loss": "this loss is for classes"},
    ),
}
