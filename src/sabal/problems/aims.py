"""The threshold that a config asks for."""

import numpy as np
from numpy.typing import NDArray

from sabal.records.finish import Aim, Threshold
from sabal.statistics import thresholds

SLACK = 1e-4  # so that a batch of another size, whose last bits differ, falls on the same side of a cut


def threshold_for(
    aim: Aim, probabilities: NDArray[np.float32], is_of_class: NDArray[np.bool_], otherwise: str
) -> tuple[Threshold | None, list[str]]:
    """Or a note on why there is none. `otherwise` is what the model then does."""
    if aim.measure == "recall":
        cut = thresholds.for_recall(probabilities[is_of_class], aim.share)
    else:
        cut = thresholds.for_precision(probabilities, is_of_class, aim.share)
    if cut is not None:
        return Threshold(aim, float(f"{cut * (1 - SLACK):.5g}")), []
    needed, count = thresholds.fewest_needed(aim.measure, aim.share), int(is_of_class.sum())
    why = f"that needs {needed:,} held-out images of the class, and it had {count:,}. Add some, or ask for less"
    if count >= needed:
        why = "even its surest answers fall short of that. Ask for less"
    return None, [
        f'It has no threshold for {aim.share * 100:g}% {aim.measure} of "{aim.label}", and {otherwise}: {why}.'
    ]
