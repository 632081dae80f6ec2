"""fastai as its quick start uses it. Runs in fastai's own environment, and writes a class for each test image.

python with_fastai.py DATASET PREDICTIONS.json
"""

import json
import sys
from pathlib import Path

from fastai.vision.all import ImageDataLoaders, Resize, error_rate, set_seed, vision_learner

# The weights that `vision_learner(loaders, resnet18)` takes from torchvision, here from the same hub as sabal's.
NETWORK = "resnet18.tv_in1k"


def predictions(dataset: Path) -> dict[str, str]:
    set_seed(0)
    loaders = ImageDataLoaders.from_folder(dataset, train="train", valid="val", item_tfms=Resize(224))
    learner = vision_learner(loaders, NETWORK, metrics=error_rate)
    learner.fine_tune(5)
    files = sorted(dataset.glob("test/*/*"))
    scores, _ = learner.get_preds(dl=loaders.test_dl(files))
    return {str(file): loaders.vocab[best] for file, best in zip(files, scores.argmax(1).tolist(), strict=True)}


if __name__ == "__main__":
    folder, output = sys.argv[1:]
    Path(output).write_text(json.dumps(predictions(Path(folder))))
