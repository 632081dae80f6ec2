"""Stratified folds of the training and validation images. The test images are in none."""

from collections import Counter
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sabal.data.packed import SPLITS, TRAIN, VAL, Dataset
from sabal.errors import SabalError
from sabal.records.runs import Fold

NEVER = 0  # the fold of images that are always trained on
_LEFT_OUT = len(SPLITS)


def with_fold(data: Dataset, fold: Fold) -> Dataset:
    """The data as a run sees it, with its fold as the validation images."""
    dealt = (TRAIN,) if fold.keeps_validation else (TRAIN, VAL)
    rows, folds = data.rows(*dealt), _folds_of(data.folder.absolute(), fold.of, dealt)
    if (filled := len(set(folds.tolist()) - {NEVER})) < fold.of:
        raise SabalError(f"its images or groups fill only {filled} of {fold.of} folds; ask for fewer")
    splits = data.splits.copy()
    splits[rows] = np.where(folds == fold.number, _LEFT_OUT if fold.keeps_validation else VAL, TRAIN)
    return replace(data, splits=splits)


@lru_cache(maxsize=8)
def _folds_of(folder: Path, count: int, dealt: tuple[int, ...]) -> NDArray[np.int64]:
    data = Dataset.open(folder)
    rows = data.rows(*dealt)
    return deal(data.units[rows], data.problem.strata(data.labels[rows]), count)


def deal(units: NDArray[np.int64], labels: NDArray[np.int64], count: int) -> NDArray[np.int64]:
    """Each image's fold, from 1. Units go, largest first, to the fold that has least of their classes.

    scikit-learn's StratifiedGroupKFold has the same aim, but takes seconds for each 10,000 units.
    """
    _, unit_of, sizes = np.unique(units, return_inverse=True, return_counts=True)
    members = np.split(labels[np.argsort(unit_of, kind="stable")], np.cumsum(sizes)[:-1])
    totals = np.bincount(labels).tolist()
    held, filled = [[0] * len(totals) for _ in range(count)], [0] * count
    folds = np.full(len(sizes), NEVER)
    for unit in np.argsort(-sizes, kind="stable").tolist():
        own = members[unit].tolist()
        counts = Counter(own).items()
        loads = [
            (sum(n * held[fold][label] / totals[label] for label, n in counts), filled[fold], fold)
            for fold in range(count)
            if all(held[fold][label] + n < totals[label] for label, n in counts)  # some must be left to train on
        ]
        if not loads:
            continue
        emptiest = min(loads)[-1]
        for label in own:
            held[emptiest][label] += 1
        filled[emptiest] += len(own)
        folds[unit] = emptiest + 1
    return folds[unit_of]
