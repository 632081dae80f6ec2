"""Running a classifier over many images."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray

from sabal.models.classifier import Classifier


def batch_size_for(shape: Sequence[int]) -> int:
    """Small enough that a batch's activations stay near the processor's cache."""
    return max(16, min(256, 2**20 // (shape[0] * shape[1])))


def probabilities(classifier: Classifier, images: NDArray[np.uint8], rows: NDArray[np.intp]) -> NDArray[np.float32]:
    return answers(classifier, images, rows)[0]


@torch.inference_mode()
def answers(
    classifier: Classifier, images: NDArray[np.uint8], rows: NDArray[np.intp]
) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
    """The probabilities, and the class that the first view alone gives. Always in evaluation mode and in fp32."""
    classifier.eval()
    device = classifier.scaling.mean.device
    result = np.empty((len(rows), len(classifier.spec.classes)), np.float32)
    from_one_view = np.empty(len(rows), np.int64)
    size = batch_size_for(classifier.spec.shape)
    for start in range(0, len(rows), size):
        part = slice(start, start + size)
        views = classifier.by_view(torch.from_numpy(images[rows[part]]).to(device))
        result[part], from_one_view[part] = views.mean(0).cpu().numpy(), views[0].argmax(1).cpu().numpy()
    return result, from_one_view
