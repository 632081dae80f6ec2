"""The predict stage: one shard of a collection."""

from functools import lru_cache
from pathlib import Path

from sabal.data.sources.items import require_opened
from sabal.data.sources.listing import Stamp, not_as_planned, stamp, state_of, wait_until_edits_show
from sabal.files import write_csv
from sabal.models.file import load_model
from sabal.models.inference import Inference
from sabal.models.predictor import Predictor
from sabal.progress import log
from sabal.records.folders import RunFolder
from sabal.records.seals import intact, sound, write_seal
from sabal.records.work import Allotment, Predict


def predict(work: Predict, allotment: Allotment) -> None:
    run = RunFolder(work.run)
    if not (model := intact(run.finish_seal)):
        return  # a run whose training failed has an error of its own
    if sound(work.output, model.sha256):
        return  # the model was finished anew, and came out the same
    predictor = _predictor(run.model, model.sha256, allotment)
    stamps = _stamps_as_planned(work)
    wait_until_edits_show(stamps.values())
    predictions = list(predictor.label([f"{work.root}/{file}" for file in work.files]))
    _stamps_as_planned(work)
    rows, ends, classes = [], predictor.problem.interval_columns, predictor.problem.probability_columns
    for file, each in zip(work.files, predictions, strict=True):
        require_opened(file, each.note, stamps[file])
        shares = [round(each.probabilities[name], 6) if each.probabilities else None for name in classes]
        rows.append((file, *each.cells(ends), each.note, *shares))
    header = ["file", "predicted", "confidence", "unfamiliar", *ends, "note", *(f"p({name})" for name in classes)]
    write_csv(work.shard, header, rows)
    write_seal(work.output, [work.shard], model.sha256)
    log.info(f"{work.name}: {len(rows):,} files")


def _stamps_as_planned(work: Predict) -> dict[str, Stamp]:
    stamps = {file: stamp(work.root / file) for file in work.files}
    if state_of(stamps) != work.files_state:
        raise not_as_planned(f"files in {work.root}", stamps.values())
    return stamps


@lru_cache(maxsize=1)
def _predictor(model: Path, _sha256: str, allotment: Allotment) -> Predictor:
    classifier = load_model(model, trust_code=True)
    inference = Inference.claiming(allotment.device, classifier, allotment.threads)
    return Predictor(inference)
