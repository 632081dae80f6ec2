"""The evaluate stage. It starts from the model file, so the scores are those of the model that is kept."""

import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from sabal.data.folds import with_fold
from sabal.data.packed import TEST, VAL, Dataset, Rows
from sabal.engine.provenance import describe_allocation
from sabal.files import replacing, write_csv, write_json
from sabal.models.file import load_model
from sabal.models.heat_maps import FEWER_STEPS, STEPS, heat_map
from sabal.models.inference import Found, Inference
from sabal.models.layer_list import list_layers
from sabal.problems.problem import Outputs, Problem
from sabal.progress import log
from sabal.records.evaluations import AnyScores, Evaluation, Mistake, quoted
from sabal.records.folders import RunFolder, evaluation_basis
from sabal.records.runs import RunRecord
from sabal.records.seals import intact, write_seal
from sabal.records.storage import read_record
from sabal.records.work import Allotment, Evaluate

_MISTAKES_SHOWN = 8
_LARGE_MODEL = 10**7  # parameters


@dataclass(frozen=True)
class _Scored:
    rows: Rows
    outputs: Outputs
    scores: AnyScores
    distances: Outputs


def evaluate(work: Evaluate, allotment: Allotment) -> None:
    run = RunFolder(work.run)
    if not (model := intact(run.finish_seal)):
        return  # a run whose training or finish failed has an error of its own
    started = time.perf_counter()
    identity, whole = read_record(RunRecord, run.record).identity, Dataset.open(work.data)
    data = with_fold(whole, identity.fold) if identity.fold else whole
    classifier = load_model(run.model, trust_code=True)
    inference = Inference.claiming(allotment.device, classifier, allotment.threads)
    problem = classifier.problem

    val = _score(inference, problem, data, VAL, run.held_out) if identity.settings.holdout else None
    test = _score(inference, problem, data, TEST) if work.on_test else None
    seconds = time.perf_counter() - started
    evaluation = Evaluation(
        val=val.scores if val else None,
        test=test.scores if test else None,
        weights_sha256=model.sha256,
        allocation=describe_allocation(inference.engine, seconds),
        scoring_seconds=seconds,
        views=max(member.spec.view_count for member in classifier.members),
        parameters=sum(parameter.numel() for parameter in classifier.parameters()),
        finish=classifier.finish,
    )
    files = [run.evaluation, run.probabilities]
    if test:
        evaluation = _with_details(evaluation, inference, problem, data, test)
        _write_predictions(run.predictions, problem, data, test)
        files.append(run.predictions)
    _write_probabilities(run.probabilities, {"val": val, "test": test})
    allocation = replace(evaluation.allocation, seconds=time.perf_counter() - started)
    write_json(run.evaluation, replace(evaluation, allocation=allocation))
    write_seal(run.evaluation_seal, files, evaluation_basis(work.code, model.sha256))
    if work.is_trial and val:
        log.info(f"{work.name}: validation {quoted(val.scores, problem.task.headline)}")
    elif test:
        log.info(f"{work.name}: test {quoted(test.scores, problem.task.headline)}")


def _score(inference: Inference, problem: Problem, data: Dataset, split: int, kept: Path | None = None) -> _Scored:
    rows = data.rows(split)
    found = Found(**np.load(kept)) if kept and kept.exists() else inference.outputs(data.images, rows)
    outputs, of_one_view, distances = found.require_finite()
    return _Scored(rows, outputs, problem.score(data.labels[rows], outputs, data.units[rows], of_one_view), distances)


def _with_details(
    evaluation: Evaluation, inference: Inference, problem: Problem, data: Dataset, test: _Scored
) -> Evaluation:
    labels, limit = data.labels[test.rows], evaluation.finish.unfamiliar_beyond
    steps = FEWER_STEPS if evaluation.parameters > _LARGE_MODEL else STEPS
    mistakes = []
    for at in problem.mistakes(labels, test.outputs)[:_MISTAKES_SHOWN]:
        heat = heat_map(inference, data.images[test.rows[at]], problem.contrast(test.outputs[at], labels[at]), steps)
        mistakes.append(Mistake(int(test.rows[at]), heat.tolist()))
    return replace(
        evaluation,
        ranking=problem.ranking(labels, test.outputs),
        calibration=problem.calibration(labels, test.outputs),
        mistakes=mistakes,
        unfamiliar=None if limit is None else int(np.sum(test.distances > limit)),
        layers=list_layers(inference.model.members[0]),
        examples=inference.probabilities(data.images, data.examples()).tolist(),
    )


def _write_predictions(file: Path, problem: Problem, data: Dataset, test: _Scored) -> None:
    files, ends = data.files(), problem.interval_columns
    labels = problem.in_cells(data.labels[test.rows])
    answers = zip(test.rows.tolist(), labels, problem.stated(test.outputs), strict=True)
    rows = (
        [files[row], label, each.predicted, each.confidence and round(each.confidence, 6), each.low, each.high]
        for row, label, each in answers
    )
    header = ["file", "label", "predicted", "confidence", *ends]
    write_csv(file, header, (row[: len(header)] for row in rows))


def _write_probabilities(file: Path, splits: dict[str, _Scored | None]) -> None:
    outputs = {name: each.outputs for name, each in splits.items() if each}
    rows = {f"{name}_rows": each.rows for name, each in splits.items() if each}
    with replacing(file) as partial:
        np.savez(partial, allow_pickle=False, **outputs, **rows)
