"""The scores by which models are chosen, and how settings and times are worded for people."""

import json
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Measure:
    words: str
    is_share: bool = False  # and so is given in per cent
    is_error: bool = False  # and so is better when lower

    @property
    def title(self) -> str:
        return self.words[0].upper() + self.words[1:]

    def text(self, value: float | None, digits: int = 2) -> str:
        """`digits` are those after the point of a share. Other numbers are given about as exactly."""
        if value is None:
            return "–"
        if self.is_share:
            return f"{value:.{digits}%}"
        return significant(value, digits + 2) if self.is_error else f"{value:.{min(3, digits + 2)}f}"

    def merit(self, value: float) -> float:
        """The higher, the better."""
        return -value if self.is_error else value


MEASURES = {
    "balanced_accuracy": Measure("balanced accuracy", is_share=True),
    "accuracy": Measure("accuracy", is_share=True),
    "macro_f1": Measure("macro F1", is_share=True),
    "loss": Measure("log loss", is_error=True),
    "mean_ap": Measure("mean average precision"),
    "exact_match": Measure("exact match", is_share=True),
    "mae": Measure("mean absolute error", is_error=True),
    "rmse": Measure("root mean squared error", is_error=True),
    "r2": Measure("R²"),
}
SHARE = Measure("share", is_share=True)


def significant(value: float, digits: int) -> str:
    """Without an exponent wherever people would write none."""
    if 10 ** (digits - 1) <= abs(value) < 1e12:
        return f"{value:,.0f}"
    return f"{value:#.{digits}g}".rstrip(".") if value else "0"


def as_typed(value: Any) -> str:
    """A setting's value, as it would stand in a config."""
    if isinstance(value, float):
        return f"{value:.6g}"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def duration(seconds: float) -> str:
    if seconds < 600:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def describe(values: dict[str, Any]) -> str:
    return ", ".join(f"{name}={as_typed(value)}" for name, value in values.items())
