"""What is fitted on held-out images after training, and kept in the model file."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Affine:
    """Scores become slope × score + offset. Each list has a value for each output, or one for all."""

    slopes: list[float]
    offsets: list[float]


@dataclass(frozen=True)
class Finish:
    """Empty for a model whose recipe held nothing out."""

    calibration: Affine | None = None


@dataclass(frozen=True)
class Finishing:
    """What is asked of the finish stage."""

    is_final: bool = True  # a fold, or a network that a blend is chosen from, is left as it was trained
    select_by: str | None = None  # for a blend; None is the loss after calibration
