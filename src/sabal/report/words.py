"""Numbers as the page and the terminal give them."""

import math
from collections.abc import Sequence

from sabal.config.measures import SHARE, Measure, describe, significant
from sabal.report.results import Experiment
from sabal.statistics.comparison import SEEDS, WIDEST, Difference

Ends = tuple[float, float]
ENOUGH_SEEDS = 5
_FEWEST_FOR_AN_INTERVAL = 25  # images, with which even a share of a half has one narrower than WIDEST


def percent(share: float | None, digits: int = 2) -> str:
    return SHARE.text(share, digits)


def points(difference: float, sign: str = "") -> str:
    return f"{100 * difference:{sign}.{1 if abs(difference) >= 0.0045 else 2}f}"


def gap(measure: Measure, difference: float, sign: str = "", unit: bool = True) -> str:
    """Between two of a measure's values."""
    if measure.is_share:
        return points(difference, sign) + (" points" if unit else "")
    return (sign if difference > 0 else "") + (significant(difference, 2) if measure.is_error else f"{difference:.3f}")


def is_telling(measure: Measure, value: float, ends: Ends | None) -> bool:
    return ends is not None and _excess(measure, value, ends) <= 1


def interval_or_need(measure: Measure, value: float, ends: Ends | None, sample: int = 0, of: str = "image") -> str:
    """An interval that says nothing gives way to what it needs. `sample` is how many images or groups it rests on."""
    if ends and is_telling(measure, value, ends):
        return " to ".join(measure.text(end, 1) for end in ends)
    excess = min(3, _excess(measure, value, ends)) if ends else 1  # past that, the width itself is a guess
    needed = max(_FEWEST_FOR_AN_INTERVAL, 5 * math.ceil(1.2 * sample * excess**2 / 5))
    return f"an interval needs about {counted(needed, of)}"


def with_interval(measure: Measure, value: float, ends: Ends | None, sample: int, of: str) -> str:
    interval = interval_or_need(measure, value, ends, sample, of)
    return f"{measure.text(value, 1)} ({'95% interval ' if is_telling(measure, value, ends) else ''}{interval})"


def _excess(measure: Measure, value: float, ends: Ends) -> float:
    return (ends[1] - ends[0]) / (WIDEST * (4 * value if measure.is_error else 1) or 1)


def rounded(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 'es' if noun.endswith('s') else 's'}"


def judgement(difference: Difference, measure: Measure) -> str:
    if difference.lacks:
        need = f"{ENOUGH_SEEDS} seeds or more" if difference.lacks == SEEDS else "more test images"
        return f"too close to call without {need}"
    if not difference.is_clear:
        return "too close to call"
    return f"{'better' if measure.merit(difference.value) > 0 else 'worse'} by {gap(measure, abs(difference.value))}"


def choice_of(experiment: Experiment) -> str:
    """What its first seed's model was chosen to be, if there was a choice."""
    run = experiment.first
    if not experiment.is_auto:
        return describe(run.values)
    members = sorted((each for each in run.record.members if each.share), key=lambda each: -each.share)
    if len(members) > 1:
        return "the average of " + listed([f"{each.name} ({each.share:.0%})" for each in members])
    return members[0].name if members else "".join(run.values.values())


def listed(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
