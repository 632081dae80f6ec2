"""The finish stage: from trained networks to the model that is kept. It opens no test image."""

import shutil
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from sabal.data.packed import VAL, Dataset
from sabal.engine.hardware import claim_hardware
from sabal.errors import Purged, SabalError
from sabal.files import write_bytes, write_json
from sabal.models.blending import best_blend
from sabal.models.file import load_model, serialise
from sabal.models.inference import Inference
from sabal.models.model import Model
from sabal.problems.objectives import objective_for
from sabal.records.finish import Finish
from sabal.records.folders import RunFolder, finish_basis
from sabal.records.runs import Member, RunRecord
from sabal.records.seals import sound, write_seal
from sabal.records.storage import read_record
from sabal.records.work import Allotment, FinishRun


def finish(work: FinishRun, allotment: Allotment) -> None:
    run, sources = RunFolder(work.run), [RunFolder(source.trained_in) for source in work.sources]
    run.finish_seal.unlink(missing_ok=True)
    trained = [seal.sha256 for source in sources if (seal := sound(source.training_seal))]
    if len(trained) < len(sources):
        if len(sources) > 1:
            raise Purged("one of its networks is missing or damaged, perhaps after a purge")
        return  # a run whose training failed has an error of its own
    data = Dataset.open(work.data)
    if len(sources) > 1:
        model, record = _blended(work, data)
    else:
        model, record = None, read_record(RunRecord, sources[0].record)
        _adopt(sources[0], run)

    if work.finishing.is_final and record.identity.settings.holdout:
        model = model or load_model(sources[0].trained, trust_code=True)
        inference = Inference.on(claim_hardware(allotment.device), model, allotment.threads)
        inference.engine.activate()
        model.finish = _fitted(inference, data)
    content = serialise(model) if model else sources[0].trained.read_bytes()
    run.make_way_for(run.model, content)
    write_bytes(run.model, content)
    if len(sources) > 1:
        write_json(run.record, record)
    write_seal(run.finish_seal, [run.model, run.record], finish_basis(work.code, trained))


def _adopt(source: RunFolder, run: RunFolder) -> None:
    """Takes the records of a run that differs only in what comes after training."""
    if source == run:
        return
    for file in (source.record, source.log):
        if file.exists():
            write_bytes(run.path / file.name, file.read_bytes())
    if source.tensorboard.exists():
        shutil.copytree(source.tensorboard, run.tensorboard, dirs_exist_ok=True)


def _blended(work: FinishRun, data: Dataset) -> tuple[Model, RunRecord]:
    """The record is that of the member with the greatest share, with the time of all that was tried."""
    objective, rows, measure = objective_for(data.record.task), data.rows(VAL), work.finishing.select_by
    targets = data.labels[rows]

    def merit(outputs: Tensor) -> tuple[float, float]:
        fit = objective.calibration(outputs, torch.from_numpy(targets))
        if measure in (None, "loss"):
            return -round(fit.loss, 5), 0
        calibrated = objective.calibrated(outputs, fit.affine).numpy()
        return data.problem.merit(measure, targets, calibrated), -round(fit.loss, 5)

    stored = [np.load(RunFolder(source.evaluated_in).probabilities)["val"] for source in work.sources]
    shares = best_blend(list(map(torch.from_numpy, stored)), merit).shares
    records = [read_record(RunRecord, RunFolder(source.trained_in).record) for source in work.sources]
    chosen = sorted((number for number, share in enumerate(shares) if share), key=lambda number: -shares[number])
    files = [RunFolder(work.sources[number].trained_in).trained for number in chosen]
    model = Model([load_model(file, trust_code=True).members[0] for file in files], [shares[at] for at in chosen])
    members = [
        Member(source.name, share, record.identity)
        for source, share, record in zip(work.sources, shares, records, strict=True)
    ]
    return model, replace(
        records[chosen[0]],
        members=members,
        train_seconds=sum(record.train_seconds for record in records),
        allocations=[allocation for record in records for allocation in record.allocations],
    )


def _fitted(inference: Inference, data: Dataset) -> Finish:
    rows = data.rows(VAL)
    outputs = inference.probabilities(data.images, rows)
    if not np.isfinite(outputs).all():
        raise SabalError("the model's outputs are not finite; try an lr ten times smaller")
    fit = inference.model.objective.calibration(torch.from_numpy(outputs), torch.from_numpy(data.labels[rows]))
    return Finish(fit.affine)
