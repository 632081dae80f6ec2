"""From labelled images to a trained PyTorch classifier and one HTML report."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sabal.models.predictor import Predictor
    from sabal.records.for_pandas import StudyResults


def load(model: str | os.PathLike[str], device: str = "cpu", trust_code: bool = False) -> "Predictor":
    """A trained model, by its file, its run's folder or its experiment's name in the current study."""
    from sabal.models.predictor import Predictor  # here, so that importing sabal does not import torch

    return Predictor.open(model, device, trust_code)


def results(folder: str | os.PathLike[str] = ".") -> "StudyResults":
    """A study's runs, with `.scores` and `.predictions`. Each is a list of records that `pandas.DataFrame` takes."""
    from sabal.records.for_pandas import StudyResults

    return StudyResults(Path(folder))
