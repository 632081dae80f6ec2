"""Cuts that keep a promise on new images, from the probabilities of held-out ones.

A cut that just meets its aim on those images would miss it on new ones half the time. These leave a margin.
"""

import math

import numpy as np
from numpy.typing import NDArray

ASSURANCE = 0.9  # how often the promise holds
_RISKS = {"recall": 1 - ASSURANCE, "precision": (1 - ASSURANCE) / 2}  # which is tried in two ways
COVERAGE, FEWEST_FOR_COVERAGE = 0.9, 9
_FEWEST_FOR_F1 = 5
MOST_FALSE_ALARMS = 0.035
FEWEST_FOR_UNFAMILIAR = 20  # with these, the farthest is exceeded by one new image in 21


def fewest_needed(measure: str, share: float) -> int:
    """For even a faultless record to give the assurance."""
    return math.ceil(math.log(_RISKS[measure]) / math.log(share))


def for_recall(of_class: NDArray[np.float32], recall: float) -> float | None:
    """The highest cut that the order statistics allow (Wilks, 1941), given the class's own images."""
    from scipy.special import bdtr

    missed = np.arange(len(of_class))
    allowed = missed[bdtr(missed, len(of_class), 1 - recall) <= _RISKS["recall"]]
    return float(np.sort(of_class)[allowed[-1]]) if len(allowed) else None


def for_precision(probabilities: NDArray[np.float32], is_of_class: NDArray[np.bool_], precision: float) -> float | None:
    """Lowers the cut image by image, and stops before the first that fails a binomial test.

    One early mistake would end that, so it also starts afresh from half as many images as the class has.
    """
    from scipy.special import bdtr

    order = np.lexsort((is_of_class, -probabilities))
    ordered, counts = probabilities[order], np.arange(1, len(order) + 1)
    passes = bdtr(np.cumsum(~is_of_class[order]), counts, 1 - precision) <= _RISKS["precision"]
    is_before_a_gap, cuts = np.append(ordered[1:] < ordered[:-1], True), []
    for start in (fewest_needed("precision", precision), is_of_class.sum() // 2):
        tried = (counts >= start) & is_before_a_gap
        cuts += ordered[tried][np.logical_and.accumulate(passes[tried])].tolist()
    return min(cuts, default=None)


def for_unfamiliar(distances: NDArray[np.float32]) -> float | None:
    """That which few new images of the same kind exceed. With too few for the assurance, the greatest."""
    if len(distances) < FEWEST_FOR_UNFAMILIAR:
        return None
    cut = for_recall(-distances, 1 - MOST_FALSE_ALARMS)
    return float(distances.max()) if cut is None else -cut


def for_f1(probabilities: NDArray[np.float32], is_present: NDArray[np.bool_]) -> float | None:
    """For calibrated probabilities, F1 is highest at half of the best F1 (Lipton and others, 2014).

    That is far steadier than the very cut which did best on a few images. None where it would come near
    to giving the label to every image.
    """
    if (count := int(is_present.sum())) < _FEWEST_FOR_F1:
        return None
    found = np.cumsum(is_present[np.lexsort((is_present, -probabilities))])
    scores = 2 * found / (np.arange(1, len(found) + 1) + count)
    best, of_giving_to_all = float(scores.max()), float(scores[-1])
    return round(best / 2, 4) if best > of_giving_to_all + (1 - of_giving_to_all) / 4 else None


def for_coverage(errors: NDArray[np.float64]) -> float | None:
    """What a new error stays within, `COVERAGE` of the time: split conformal prediction (Lei and others, 2018)."""
    return float(np.quantile(errors, COVERAGE, method="weibull")) if len(errors) >= FEWEST_FOR_COVERAGE else None
