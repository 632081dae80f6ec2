"""Scoring a finished model on one of its dataset's external sets."""

from sabal.data.sources.listing import SourceSurvey, survey_as_planned, wait_until_edits_show
from sabal.errors import Purged
from sabal.files import write_json
from sabal.models.file import load_model
from sabal.models.inference import Inference
from sabal.models.other_images import evaluate_on
from sabal.models.predictor import Predictor
from sabal.progress import log
from sabal.records.evaluations import quoted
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
    wait_until_edits_show(_survey(work).stamps)
    inference = Inference.claiming(allotment.device, load_model(run.model, trust_code=True), allotment.threads)
    with scratch_folder(work.scratch) as scratch:
        evaluation = evaluate_on(Predictor(inference), work.source, work.packing, scratch)
    _survey(work)
    write_json(work.record, evaluation)
    write_seal(work.output, [work.record], model.sha256)
    log.info("\n  ".join([f"{work.name}: {quoted(evaluation.scores, evaluation.headline)}", *evaluation.warnings()]))


def _survey(work: ScoreExternal) -> SourceSurvey:
    return survey_as_planned(None if work.download_seal else work.source, work.packing.tables, work.source_state)
