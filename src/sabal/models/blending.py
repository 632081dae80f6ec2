"""Choosing among networks, and averages of them, by their answers on the same held-out images."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from torch import Tensor

_PICKS = 6


class Blend(NamedTuple):
    shares: list[float]  # for each network; 0 for one that is left out
    merit: tuple[float, float]


def best_blend(outputs: Sequence[Tensor], merit: Callable[[Tensor], tuple[float, float]]) -> Blend:
    """Adds, again and again, the network that most improves the average (Caruana and others, 2004).

    Of blends that are equally good, that with the fewest picks is kept.
    """
    picks: Counter[int] = Counter()

    def with_one_more(network: int) -> Blend:
        more = picks + Counter([network])
        shares = [more[number] / more.total() for number in range(len(outputs))]
        average = sum((share * each for share, each in zip(shares, outputs, strict=True)), 0 * outputs[0])
        return Blend(shares, merit(average))

    blends = []
    for _ in range(_PICKS):
        tried = list(map(with_one_more, range(len(outputs))))
        best = max(range(len(tried)), key=lambda number: tried[number].merit)
        picks[best] += 1
        blends.append(tried[best])
    return max(blends, key=lambda blend: blend.merit)
