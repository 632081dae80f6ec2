import math

import numpy as np
import pytest

from sabal.statistics.scores import accuracy_interval, score


def test_scores_of_a_case_worked_by_hand():
    probabilities = np.array([[0.8, 0.2, 0], [0.5, 0.25, 0.25], [0.4, 0.6, 0], [0.1, 0.9, 0]], np.float32)
    found = score(np.array([0, 0, 0, 1]), probabilities)
    assert (found["accuracy"], found["balanced_accuracy"]) == pytest.approx((3 / 4, (2 / 3 + 1) / 2))
    assert found["loss"] == pytest.approx(-math.log(0.8 * 0.5 * 0.4 * 0.9) / 4)
    assert found["confusion"] == [[0, 0, 2], [0, 1, 1], [1, 1, 1]]
    assert found["per_class"] == {
        "precision": [1, 0.5, None],
        "recall": [2 / 3, 1, None],
        "f1": [0.8, 2 / 3, None],
        "images": [3, 1, 0],
    }


@pytest.mark.parametrize(("right", "total"), [(0, 5), (81, 263), (9_900, 10_000), (20, 20)])
def test_interval_is_wilsons(right, total):
    z, share = 1.959964, right / total
    centre = (share + z**2 / (2 * total)) / (1 + z**2 / total)
    half = z * math.sqrt(share * (1 - share) / total + z**2 / (4 * total**2)) / (1 + z**2 / total)
    assert accuracy_interval(right, total) == pytest.approx((centre - half, centre + half), abs=1e-6)
