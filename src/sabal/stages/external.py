"""Scoring a finished model on one of its dataset's external sets."""

from sabal.data.sources.listing import not_as_planned, survey_source, wait_until_edits_show
from sabal.engine.hardware import claim_hardware
from sabal.errors import Purged
from sabal.files import write_json
from sabal.models.file import load_model
from sabal.models.inference import Inference
from sabal.models.other_images import evaluate_on
from sabal.models.predictor import Predictor
from sabal.progress import log
from sabal.records.folders import RunFolder
from sabal.records.seals import intact, sound, write_seal
from sabal.records.work import Allotment, ScoreExternal
from sabal.scratch import scratch_folder


def score_external(work: ScoreExternal, allotment: Allotment) -> None:
    run = RunFolder(work.run)
    if not (model := intact(run.finish_seal)):
        return  # a run whose training or finish failed has an error of its own
    if work.download_seal and not sound(work.download_seal):
        raise Purged(f"{work.source} is missing or damaged, perhaps after a purge")
    _require_as_planned(work)
    inference = Inference.on(
        claim_hardware(allotment.device), load_model(run.model, trust_code=True), allotment.threads
    )
    inference.engine.activate()
    with scratch_folder(work.scratch) as scratch:
        evaluation = evaluate_on(Predictor(inference), work.source, work.packing, scratch)
    _require_as_planned(work)
    write_json(work.record, evaluation)
    write_seal(work.output, [work.record], model.sha256)
    log.info("\n  ".join([f"{work.name}: accuracy {evaluation.scores.accuracy:.2%}", *evaluation.warnings()]))


def _require_as_planned(work: ScoreExternal) -> None:
    survey = survey_source(None if work.download_seal else work.source, work.packing.tables)
    if survey.state != work.source_state:
        raise not_as_planned("its files", survey.stamps)
    wait_until_edits_show(survey.stamps)
