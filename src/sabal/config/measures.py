"""The scores by which models are chosen, and how settings and times are worded for people."""

import json
from typing import Any

MEASURES = {"balanced_accuracy": "balanced accuracy", "accuracy": "accuracy", "macro_f1": "macro F1", "loss": "loss"}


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
