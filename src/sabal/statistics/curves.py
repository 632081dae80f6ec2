"""ROC and precision-recall curves of each class against the rest, and calibration."""

import numpy as np
from numpy.typing import NDArray

from sabal.records.evaluations import Calibration, Ranking
from sabal.statistics.jackknife import Floats, Integers
from sabal.statistics.scores import for_json

# Closest together in the corner where a good model's curve bends.
FALSE_ALARMS = np.linspace(0, 1, 61) ** 3
RECALLS = 1 - np.linspace(1, 0, 61) ** 2
BINS = 10


def ranking(labels: Integers, probabilities: NDArray[np.float32]) -> Ranking | None:
    """Areas by class, and curves that are the classes' mean; of two classes, the curves of the rarer one."""
    from sklearn.metrics import auc, precision_recall_curve, roc_curve  # a second that the report need not spend

    sizes = np.bincount(labels, minlength=probabilities.shape[1])
    present = np.flatnonzero(sizes).tolist()
    if len(present) < 2:
        return None
    areas = np.full((2, len(sizes)), np.nan)
    curves = {}
    for label in present:
        false_alarms, hits, _ = roc_curve(labels == label, probabilities[:, label])
        precision, recall, _ = precision_recall_curve(labels == label, probabilities[:, label])
        areas[:, label] = auc(false_alarms, hits), -np.diff(recall) @ precision[:-1]
        first_to_reach = np.searchsorted(-recall[:-1], -RECALLS, side="right") - 1
        curves[label] = np.interp(FALSE_ALARMS, false_alarms, hits), precision[first_to_reach]
    positive = int(sizes[1] <= sizes[0]) if len(sizes) == 2 else None
    roc, precisions = np.mean([curves[label] for label in (present if positive is None else [positive])], 0).round(4)
    return Ranking(positive, roc.tolist(), precisions.tolist(), for_json(areas[0]), for_json(areas[1]))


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
