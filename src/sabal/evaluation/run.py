"""The evaluate stage. It starts from the model file, so the scores are those of the model that is kept."""

import time
from pathlib import Path

import numpy as np

from sabal.data.packed import TEST, VAL, Packed
from sabal.errors import SabalError
from sabal.evaluation.layers import list_layers
from sabal.files import file_sha256, read_json, write_csv, write_json
from sabal.jobs import Task
from sabal.models.devices import choose_device
from sabal.models.inference import answers, probabilities
from sabal.models.model_file import load_classifier
from sabal.models.provenance import describe_allocation
from sabal.progress import log
from sabal.statistics.scores import score
from sabal.study.folders import RunFolder


def evaluate(task: Task, threads: int) -> None:
    run = RunFolder(Path(task["run"]))
    if not run.model.exists() or run.read_evaluation(task["key"]):
        return  # a run whose training failed has an error of its own
    if not run.record.exists():
        raise SabalError(f"{run.record} is missing; restore it, or delete that folder to train the run again")
    started = time.perf_counter()
    record = read_json(run.record)
    data = Packed.open(Path(task["data"]))
    device = choose_device(task["device"], threads)
    classifier = device.place(load_classifier(run.model, trust_code=True))

    rows = data.rows(TEST)
    test, from_one_view = answers(classifier, data.images, rows)
    if not np.isfinite(test).all():
        raise SabalError("the model's outputs are not finite; try an lr ten times smaller")
    val = None
    if record["identity"]["settings"]["holdout"]:
        val = score(data.labels[data.rows(VAL)], probabilities(classifier, data.images, data.rows(VAL)))

    scores = score(data.labels[rows], test)

    files, classes = data.files(), data.classes
    given = zip(rows.tolist(), test.argmax(1).tolist(), test.max(1).tolist(), strict=True)
    write_csv(
        run.predictions,
        ["file", "label", "predicted", "confidence"],
        ((files[row], classes[data.labels[row]], classes[best], round(top, 6)) for row, best, top in given),
    )
    evaluation = {
        "key": task["key"],
        "weights_sha256": file_sha256(run.model),
        "allocation": describe_allocation(device, time.perf_counter() - started),
        "test": scores,
        "val": val,
        "views": (1 + len(classifier.spec.views)) * (3 if classifier.spec.view_shift else 1),
        "test_accuracy_of_one_view": float(np.mean(from_one_view == data.labels[rows])),
        "parameters": sum(parameter.numel() for parameter in classifier.parameters()),
        "layers": list_layers(classifier),
        "examples": {
            "rows": data.examples().tolist(),
            "before": record["untrained_examples"],
            "after": test[np.searchsorted(rows, data.examples())].tolist(),
        },
    }
    write_json(run.evaluation, evaluation)
    log.info(f"{task['name']}: test accuracy {scores['accuracy']:.2%}")
