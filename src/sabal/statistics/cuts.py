"""What every cut through one label's probabilities would find. Tests compare its scores with scikit-learn's."""

import numpy as np
from numpy.typing import NDArray


class Cuts:
    """One at each distinct probability, from the highest down. scikit-learn would take a second to import."""

    def __init__(self, is_present: NDArray[np.bool_], probabilities: NDArray[np.float32]) -> None:
        self.of_image = np.unique(-probabilities, return_inverse=True)[1]
        self.newly_found = np.bincount(self.of_image, is_present)
        self.found = np.cumsum(self.newly_found)
        self.given = np.cumsum(np.bincount(self.of_image))
        self.precision = self.found / self.given

    @property
    def average_precision(self) -> float:
        return float(self.newly_found @ self.precision / self.found[-1])
