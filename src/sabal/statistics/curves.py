"""ROC and precision-recall curves of each class against the rest, and calibration."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from sabal.records.evaluations import Calibration, Ranking
from sabal.statistics.cuts import Cuts
from sabal.statistics.jackknife import Floats
from sabal.statistics.scores import for_json

# Closest together in the corner where a good model's curve bends.
FALSE_ALARMS = np.linspace(0, 1, 61) ** 3
RECALLS = 1 - np.linspace(1, 0, 61) ** 2
BINS = 10


def ranking(
    truths: Iterable[tuple[NDArray[np.bool_], NDArray[np.float32]]], positive: int | None = None
) -> Ranking | None:
    """`truths` has for each class which images are of it, and their probabilities of that.

    The areas are by class. The curves are those of the `positive` class, or else the classes' mean.
    """
    areas, curves = [], {}
    for label, (is_of_class, probabilities) in enumerate(truths):
        if is_of_class.all() or not is_of_class.any():
            areas.append((np.nan, np.nan))
            continue
        cuts = Cuts(is_of_class, probabilities)
        hits, false_alarms = (np.append(0, count / count[-1]) for count in (cuts.found, cuts.given - cuts.found))
        areas.append((float(np.trapezoid(hits, false_alarms)), cuts.average_precision))
        first_to_reach = np.searchsorted(hits[1:], RECALLS)
        curves[label] = np.interp(FALSE_ALARMS, false_alarms, hits), cuts.precision[first_to_reach]
    if not curves:
        return None
    roc, precisions = np.mean(list(curves.values()) if positive is None else [curves[positive]], 0).round(4)
    return Ranking(positive, roc.tolist(), precisions.tolist(), *map(for_json, np.array(areas).T))


@np.errstate(invalid="ignore")
def calibration(right: NDArray[np.bool_], confidence: Floats) -> Calibration:
    """Whether answers given with some confidence are right that often."""
    bins = np.searchsorted(np.linspace(0, 1, BINS + 1)[1:-1], confidence)
    counts, claimed, hits = (np.bincount(bins, weights, BINS) for weights in (None, confidence, right))
    return Calibration(
        counts=counts.tolist(),
        confidence=for_json(claimed / counts),
        accuracy=for_json(hits / counts),
        mean_confidence=float(confidence.mean()),
        error=float(np.abs(hits - claimed).sum() / len(right)),
    )
