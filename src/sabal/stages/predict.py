"""The predict stage: one shard of a collection."""

from functools import lru_cache
from pathlib import Path

from sabal.engine.hardware import claim_hardware
from sabal.files import read_json, write_csv
from sabal.runtime.jobs import Task
from sabal.models.inference import Inference
from sabal.models.file import load_classifier
from sabal.models.predictor import Predictor
from sabal.progress import log
from sabal.records.folders import RunFolder


def predict(task: Task, threads: int) -> None:
    model, shard = RunFolder(Path(task["run"])).model, Path(task["shard"])
    if shard.exists() or not model.exists():
        return  # a run whose training failed has an error of its own
    predictor = _predictor(model, task["device"], threads)
    files = read_json(Path(task["files"]))
    predictions = predictor.label(f"{task['root']}/{file}" for file in files)
    rows = []
    for file, each in zip(files, predictions, strict=True):
        shares = [round(each.probabilities[name], 6) if each.probabilities else None for name in predictor.classes]
        rows.append((file, each.predicted, each.confidence and round(each.confidence, 6), each.note, *shares))
    write_csv(shard, ["file", "predicted", "confidence", "note", *(f"p({name})" for name in predictor.classes)], rows)
    log.info(f"{task['name']}: {len(files):,} files")


@lru_cache(maxsize=1)
def _predictor(model: Path, device: str, threads: int) -> Predictor:
    inference = Inference.on(claim_hardware(device), load_classifier(model, trust_code=True), threads)
    inference.engine.activate()
    return Predictor(inference)
