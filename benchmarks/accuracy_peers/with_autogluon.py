"""AutoGluon's MultiModalPredictor. Runs in AutoGluon's own environment, and writes a class for each test image.

python with_autogluon.py DATASET PREDICTIONS.json PRESET TIME_LIMIT
"""

import json
import sys
from pathlib import Path

import pandas as pd
from autogluon.multimodal import MultiModalPredictor


def table(split: Path) -> pd.DataFrame:
    files = sorted(split.glob("*/*"))
    return pd.DataFrame({"image": [str(file) for file in files], "label": [file.parent.name for file in files]})


def predictions(dataset: Path, preset: str, time_limit: int) -> dict[str, str]:
    train, val, test = (table(dataset / split) for split in ("train", "val", "test"))
    # Left to guess, it may take many classes with names like numbers for a regression.
    problem = "binary" if train["label"].nunique() == 2 else "multiclass"
    predictor = MultiModalPredictor(label="label", problem_type=problem, presets=preset)
    predictor.fit(train, tuning_data=val, time_limit=time_limit)
    return dict(zip(test["image"], map(str, predictor.predict(test[["image"]])), strict=True))


if __name__ == "__main__":
    folder, output, preset_name, seconds = sys.argv[1:]
    Path(output).write_text(json.dumps(predictions(Path(folder), preset_name, int(seconds))))
