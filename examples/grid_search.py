"""A built-in network inside skorch and scikit-learn's grid search. Needs `pip install skorch`."""

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.datasets import load_digits
from sklearn.model_selection import GridSearchCV
from skorch import NeuralNetClassifier

from sabal.models.networks import build_network


def search(model: str, images: NDArray[np.float32], labels: NDArray[np.int64], **model_args: object) -> GridSearchCV:
    """`images` are N × channels × height × width. Any of `model_args` can be searched too, as module__NAME."""
    torch.manual_seed(0)
    classifier = NeuralNetClassifier(
        build_network,
        module__model=model,
        module__input_shape=images.shape[1:],
        module__num_classes=int(labels.max()) + 1,
        **{f"module__{name}": value for name, value in model_args.items()},
        criterion=torch.nn.CrossEntropyLoss,  # the networks give logits
        optimizer=torch.optim.Adam,
        max_epochs=5,
        batch_size=32,
        iterator_train__shuffle=True,
        iterator_train__drop_last=True,
        train_split=None,
        verbose=0,
    )
    return GridSearchCV(classifier, {"lr": [0.0003, 0.003]}, cv=2, error_score="raise").fit(images, labels)


if __name__ == "__main__":
    digits = load_digits()
    found = search("fast", digits.images[:, None].astype(np.float32) / 16, digits.target)
    print(f"{found.best_params_}: {found.best_score_:.1%}")
