"""For each of some unit vectors, the closest of many others, by an inverted file (Sivic and Zisserman, 2003).

The others are sorted into cells by k-means, and each vector visits only the cells whose centres are closest to it.
"""

import math

import torch
from torch import Tensor, nn

_MOST_PAIRS = 1 << 27  # up to this, every cell is visited and the search is exact
_VISITS = 48
_ROUNDS, _SAMPLE_FOR_EACH_CELL = 2, 32
_VALUES_AT_ONCE = 1 << 20


def closest(points: Tensor, others: Tensor) -> tuple[Tensor, Tensor]:
    """Positions in `others`, and cosines."""
    centres = _centres(others)
    used, homes = _closest_few(others, centres, 1).unique(return_inverse=True)
    visits = len(used) if len(points) * len(others) <= _MOST_PAIRS else min(_VISITS, len(used))
    visited = _closest_few(points, centres[used], visits)
    places, cosines = torch.zeros(len(points), dtype=torch.int64), torch.full((len(points),), -torch.inf)
    for members, visitors in zip(_rows_by_cell(homes, len(used)), _rows_by_cell(visited, len(used)), strict=True):
        cell = others[members].T
        for some in visitors.split(max(1, _VALUES_AT_ONCE // len(members))):
            found, at = (points[some] @ cell).max(1)
            better = found > cosines[some]
            places[some[better]], cosines[some[better]] = members[at[better]], found[better]
    return places, cosines


def evenly(points: Tensor, most: int) -> Tensor:
    return points[:: math.ceil(len(points) / most)]


def _centres(points: Tensor) -> Tensor:
    cells = 2 * math.isqrt(len(points))
    centres, sample = evenly(points, cells), evenly(points, _SAMPLE_FOR_EACH_CELL * cells)
    for _ in range(_ROUNDS):
        sums = torch.zeros_like(centres).index_add_(0, _closest_few(sample, centres, 1)[:, 0], sample)
        centres = nn.functional.normalize(sums)
    return centres


def _closest_few(points: Tensor, centres: Tensor, count: int) -> Tensor:
    """Points × `count`."""
    blocks = points.split(max(1, _VALUES_AT_ONCE // len(centres)))
    return torch.cat([(some @ centres.T).topk(count, sorted=False).indices for some in blocks])


def _rows_by_cell(cells: Tensor, count: int) -> tuple[Tensor, ...]:
    """For each of `count` cells, the rows of `cells` that name it."""
    named = cells.flatten()
    return torch.split(named.argsort(stable=True) // cells.shape[1], named.bincount(minlength=count).tolist())
