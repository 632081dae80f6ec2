"""Numbers as the page and the terminal give them."""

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
