"""A linear head in closed form: ridge regression, with its penalty chosen by cross-validation."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from sabal.data.folds import deal
from sabal.problems.affine import fit_affine

_PENALTIES = (0.03, 0.1, 0.3, 1.0, 3.0, 10.0)  # for features whose squares add up to 1
_FOLDS = 5
_ENOUGH_HELD_OUT = 2000
_LARGEST_SYSTEM = 8192
_ROWS_AT_ONCE = 2048


@dataclass(frozen=True)
class Examples:
    features: Callable[[Tensor], Tensor]  # standardised, for some positions
    targets: Tensor  # N × outputs
    weights: Tensor  # of each example, with a mean of 1
    units: NDArray[np.int64]
    strata: NDArray[np.int64]


def solve(examples: Examples, loss: Callable[[Tensor, Tensor], Tensor]) -> tuple[Tensor, Tensor]:
    """The head's weight and bias. `loss` takes a head's outputs, and the positions of the examples.

    Ridge's outputs are not logits. They are scaled to those that fit best on the folds, and so are not overconfident.
    """
    everything, folds = (
        torch.arange(len(examples.targets)),
        torch.from_numpy(deal(examples.units, examples.strata, _FOLDS)),
    )
    held_out, outputs = [], []
    for fold in folds[folds > 0].unique():
        held_out.append(everything[folds == fold][:_ENOUGH_HELD_OUT])
        features = examples.features(held_out[-1]).cpu()
        heads = _heads(examples, everything[folds != fold], _PENALTIES)
        outputs.append(torch.stack([features @ weight.T + bias for weight, bias in heads]))
        if sum(map(len, held_out)) >= _ENOUGH_HELD_OUT:
            break
    if not held_out:  # too few images to hold any out
        return next(_heads(examples, everything, _PENALTIES[3:]))
    positions = torch.cat(held_out)
    fits = [
        fit_affine(each, lambda scaled: loss(scaled, positions), with_offsets=True) for each in torch.cat(outputs, 1)
    ]
    best = min(range(len(fits)), key=lambda number: fits[number].loss)
    weight, bias = next(_heads(examples, everything, _PENALTIES[best:]))
    slopes, offsets = torch.tensor(fits[best].affine.slopes), torch.tensor(fits[best].affine.offsets)
    return weight * slopes[:, None], bias * slopes + offsets


def _heads(examples: Examples, rows: Tensor, penalties: tuple[float, ...]) -> Iterator[tuple[Tensor, Tensor]]:
    """One for each penalty. The system solved has a row for each example or for each feature, whichever are fewer."""
    width = examples.features(rows[:1]).shape[1]
    if width > _LARGEST_SYSTEM:
        rows = rows[:: -(-len(rows) // _LARGEST_SYSTEM)]
    shares = examples.weights[rows] / examples.weights[rows].sum()
    parts = list(zip(rows.split(_ROWS_AT_ONCE), shares.split(_ROWS_AT_ONCE), strict=True))
    centre = torch.stack([share @ examples.features(part).cpu() for part, share in parts]).sum(0)
    usual = shares @ examples.targets[rows]

    def weighted(part: Tensor) -> tuple[Tensor, Tensor]:
        roots = examples.weights[part, None].sqrt()
        return (examples.features(part).cpu() - centre) * roots, (examples.targets[part] - usual) * roots

    if is_dual := len(rows) < width:
        features, right = weighted(rows)
        products = features @ features.T
    else:
        products, right = torch.zeros(width, width), torch.zeros(width, len(usual))
        for features, targets in (weighted(part) for part, _ in parts):
            products.addmm_(features.T, features)
            right.addmm_(features.T, targets)
    for penalty in penalties:
        system = products.double()
        system.diagonal().add_(penalty * width)
        solution = torch.cholesky_solve(right.double(), torch.linalg.cholesky(system)).float()
        weight = (features.T @ solution if is_dual else solution).T
        yield weight, usual - weight @ centre
