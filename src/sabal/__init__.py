"""From labelled images to a trained PyTorch classifier and one HTML report."""

import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sabal.models.predictor import Predictor


def load(model: str | os.PathLike[str], device: str = "cpu", trust_code: bool = False) -> "Predictor":
    """A trained model, by its file, its run's folder or its experiment's name in the current study."""
    from sabal.models.predictor import Predictor  # here, so that importing sabal does not import torch

    return Predictor.open(model, device, trust_code)
