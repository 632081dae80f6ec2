"""The evaluate stage. It starts from the model file, so the scores are those of the model that is kept."""

import time
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sabal.data.folds import with_fold
from sabal.data.packed import TEST, VAL, Dataset, Rows
from sabal.engine.hardware import claim_hardware
from sabal.errors import SabalError
from sabal.models.layer_list import list_layers
from sabal.models.heat_maps import confident_mistakes
from sabal.files import file_sha256, read_json, replacing, write_csv, write_json
from sabal.runtime.jobs import Task
from sabal.models.inference import Inference
from sabal.models.file import load_classifier
from sabal.engine.provenance import describe_allocation
from sabal.progress import log
from sabal.statistics.curves import calibration, ranking
from sabal.statistics.scores import score
from sabal.records.folders import RunFolder


def evaluate(task: Task, threads: int) -> None:
    """A fold's model is never shown the test images."""
    run = RunFolder(Path(task["run"]))
    if not run.model.exists() or run.read_evaluation(task["key"]):
        return  # a run whose training failed has an error of its own
    if not run.record.exists():
        raise SabalError(f"{run.record} is missing; restore it, or delete that folder to train the run again")
    started = time.perf_counter()
    identity = read_json(run.record)["identity"]
    data = with_fold(Dataset.open(Path(task["data"])), identity["fold"])
    inference = Inference.on(claim_hardware(task["device"]), load_classifier(run.model, trust_code=True), threads)
    classifier, engine = inference.classifier, inference.engine.activate()

    evaluation: dict[str, Any] = {"key": task["key"], "val": None, "test": None}
    arrays: dict[str, Any] = {}
    for name, split, wanted in (("val", VAL, identity["settings"]["holdout"]), ("test", TEST, not identity["fold"])):
        if wanted:
            rows = data.rows(split)
            probabilities, from_one_view = inference.answers(data.images, rows)
            if not np.isfinite(probabilities).all():
                raise SabalError("the model's outputs are not finite; try an lr ten times smaller")
            arrays |= {f"{name}_rows": rows, name: probabilities}
            evaluation[name] = score(data.labels[rows], probabilities, data.units[rows])
            evaluation[name]["accuracy_of_one_view"] = float(np.mean(from_one_view == data.labels[rows]))
    seconds = time.perf_counter() - started
    if evaluation["test"]:
        _write_predictions(run.predictions, data, arrays["test_rows"], arrays["test"])
        evaluation |= _details(inference, data, arrays["test_rows"], arrays["test"])
    with replacing(run.probabilities) as partial:
        np.savez(partial, **arrays)
    evaluation |= {
        "weights_sha256": file_sha256(run.model),
        "allocation": describe_allocation(engine, time.perf_counter() - started),
        "scoring_seconds": seconds,
        "views": classifier.spec.view_count,
        "parameters": sum(parameter.numel() for parameter in classifier.parameters()),
    }
    write_json(run.evaluation, evaluation)
    shown, words = ("val", "validation") if task["is_trial"] else ("test", "test")
    log.info(f"{task['name']}: {words} accuracy {evaluation[shown]['accuracy']:.2%}")


def _write_predictions(file: Path, data: Dataset, rows: Rows, probabilities: NDArray[np.float32]) -> None:
    files, classes = data.files(), data.classes
    given = zip(rows.tolist(), probabilities.argmax(1).tolist(), probabilities.max(1).tolist(), strict=True)
    write_csv(
        file,
        ["file", "label", "predicted", "confidence"],
        ((files[row], classes[data.labels[row]], classes[best], round(top, 6)) for row, best, top in given),
    )


def _details(inference: Inference, data: Dataset, rows: Rows, probabilities: NDArray[np.float32]) -> dict[str, Any]:
    return {
        "ranking": ranking(data.labels[rows], probabilities),
        "calibration": calibration(data.labels[rows], probabilities),
        "mistakes": confident_mistakes(inference, data, rows, probabilities),
        "layers": list_layers(inference.classifier),
    }
