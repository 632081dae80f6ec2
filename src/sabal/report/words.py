"""Numbers as the page and the terminal give them."""

from sabal.config.measures import describe
from sabal.report.results import Experiment
from sabal.statistics.comparison import Difference


def percent(share: float | None, digits: int = 2) -> str:
    return "–" if share is None else f"{share:.{digits}%}"


def as_score(value: float | None, measure: str) -> str:
    return f"{value:.4f}" if measure == "loss" and value is not None else percent(value)


def points(difference: float, sign: str = "") -> str:
    return f"{100 * difference:{sign}.{1 if abs(difference) >= 0.0045 else 2}f}"


def rounded(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 'es' if noun.endswith('s') else 's'}"


def judgement(difference: Difference) -> str:
    if not difference.is_clear:
        return "too close to call"
    return f"{'better' if difference.value > 0 else 'worse'} by {points(abs(difference.value))} points"


def choice_of(experiment: Experiment) -> str:
    """What its first seed's model was chosen to be, if there was a choice."""
    run = experiment.first
    if not experiment.is_auto:
        return describe(run.values)
    members = sorted((each for each in run.record.members if each.share), key=lambda each: -each.share)
    if len(members) > 1:
        return "the average of " + " and ".join(f"{each.name} ({each.share:.0%})" for each in members)
    return members[0].name if members else "".join(run.values.values())


def listed(items: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
