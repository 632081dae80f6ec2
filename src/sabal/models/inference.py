"""Running a classifier over many images."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray

from sabal.models.classifier import Classifier


def batch_size_for(shape: Sequence[int]) -> int:
    """Small enough that a batch's activations stay near the processor's cache."""
    return max(16, min(256, 2**20 // (shape[0] * shape[1])))


@torch.inference_mode()
def probabilities(classifier: Classifier, images: NDArray[np.uint8], rows: NDArray[np.intp]) -> NDArray[np.float32]:
    """Always in evaluation mode and in fp32, however the model was trained."""
    classifier.eval()
    device = classifier.scaling.mean.device
    result = np.empty((len(rows), len(classifier.spec.classes)), np.float32)
    size = batch_size_for(classifier.spec.shape)
    for start in range(0, len(rows), size):
        batch = torch.from_numpy(images[rows[start : start + size]]).to(device)
        result[start : start + size] = classifier(batch).cpu().numpy()
    return result
