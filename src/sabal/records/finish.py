"""What is fitted on held-out images after training, and kept in the model file."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Affine:
    """Scores become slope × score + offset. Each list has a value for each output, or one for all."""

    slopes: list[float]
    offsets: list[float]


@dataclass(frozen=True)
class Aim:
    """A recall or a precision that is wanted for one class."""

    label: str
    measure: str
    share: float


@dataclass(frozen=True)
class Threshold:
    aim: Aim
    cut: float  # the class is the answer wherever its probability is this or more, and nowhere else


@dataclass(frozen=True)
class Finish:
    held_out: int = 0  # the images that it was fitted on
    calibration: Affine | None = None
    threshold: Threshold | None = None
    cuts: list[float] = field(default_factory=list)  # of several labels, the probability from which each is given
    uncut: list[str] = field(default_factory=list)  # the labels for which none could be fitted
    margin: float | None = None  # of a number, half the width of its 90% interval, in spreads
    unfamiliar_beyond: float | None = None  # a distance from the training images
    chosen_by: str | None = None  # the measure by which its networks were, if there was a choice
    notes: list[str] = field(default_factory=list)  # on what the model cannot tell, and why


@dataclass(frozen=True)
class Finishing:
    """What is asked of the finish stage."""

    is_final: bool = True  # a fold, or a network that a blend is chosen from, is left as it was trained
    select_by: str | None = None  # for a blend; None is the loss after calibration
    aim: Aim | None = None
    folds: list[str] = field(default_factory=list)  # the keys of the runs whose held-out images stand in for its own
