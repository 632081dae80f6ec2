"""The finish stage: from trained networks to the model that is kept. It opens no test image."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from sabal.config.cost import operations_per_image
from sabal.config.settings import Settings
from sabal.data.folds import with_fold
from sabal.data.packed import TRAIN, VAL, Dataset
from sabal.errors import Purged
from sabal.files import replacing, write_bytes, write_json
from sabal.models.blending import best_blend
from sabal.models.familiarity import MOST_EXAMPLES, MOST_FINGERPRINTS, short_fingerprints
from sabal.models.file import load_model, serialise
from sabal.models.held_out import HeldOut, fitted, held_out, learn_the_familiar
from sabal.models.inference import Found, Inference
from sabal.models.model import Model
from sabal.problems.objectives import objective_for
from sabal.problems.problem import Outputs
from sabal.records.folders import RunFolder, finish_basis
from sabal.records.runs import Member, RunRecord
from sabal.records.seals import sound, write_seal
from sabal.records.storage import read_record
from sabal.records.work import Allotment, FinishRun

_OPERATIONS_FOR_EXAMPLES, _FEWEST_EXAMPLES = 2e12, 300  # of the familiar, so that a large network keeps fewer


def finish(work: FinishRun, allotment: Allotment) -> None:
    run, sources = RunFolder(work.run), [RunFolder(source.trained_in) for source in work.sources]
    run.finish_seal.unlink(missing_ok=True)
    needed = [*sources, *map(RunFolder, work.folds)]
    trained = [seal.sha256 for each in needed if (seal := sound(each.training_seal))]
    if len(sources) == 1 and not sound(sources[0].training_seal):
        return  # a run whose training failed has an error of its own
    if len(trained) < len(needed):
        raise Purged("a network that it is made from is missing or damaged, perhaps after a purge")
    data = Dataset.open(work.data)
    if len(sources) > 1:
        model, record = _blended(work, data)
    else:
        model, record = None, read_record(RunRecord, sources[0].record)
        _adopt(sources[0], run)

    files = [run.model, run.record]
    if work.finishing.is_final:
        model = model or load_model(sources[0].trained, trust_code=True)
        parts = _fit(model, record.identity.settings, data, work, allotment)
        if record.identity.settings.holdout:
            files.append(_keep_held_out(parts[0].found, model, run.held_out))
        elif parts:
            files.append(_keep_out_of_fold(parts, model, run.out_of_fold))
    content = serialise(model) if model else sources[0].trained.read_bytes()
    run.make_way_for(run.model, content)
    write_bytes(run.model, content)
    if len(sources) > 1:
        write_json(run.record, record)
    write_seal(run.finish_seal, files, finish_basis(work.code, trained))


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
    """The record is that of the leading member, with the time of all that was tried.

    That member's features tell unfamiliar images, which one with a head of sabal's does best, so such a one leads.
    """
    objective, rows, measure = objective_for(data.record.task), data.rows(VAL), work.finishing.select_by
    targets = data.labels[rows]

    def merit(outputs: Tensor) -> tuple[float, float]:
        fit = objective.calibration(outputs, objective.to_learn(targets, data.record.units))
        if measure in (None, "loss"):
            return -round(fit.loss, 5), 0
        calibrated = objective.calibrated(outputs, fit.affine).numpy()
        return data.problem.merit(measure, targets, calibrated), -round(fit.loss, 5)

    stored = [np.load(RunFolder(source.evaluated_in).probabilities)["val"] for source in work.sources]
    shares = best_blend(list(map(torch.from_numpy, stored)), merit).shares
    records = [read_record(RunRecord, RunFolder(source.trained_in).record) for source in work.sources]
    chosen = [number for number, share in enumerate(shares) if share]
    chosen.sort(key=lambda number: (records[number].identity.settings.head == "own", -shares[number]))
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


def _fit(model: Model, settings: Settings, data: Dataset, work: FinishRun, allotment: Allotment) -> list[HeldOut]:
    """Returns what it was fitted to. After folds it has no validation images, and the folds' models answer for it."""
    affordable = _OPERATIONS_FOR_EXAMPLES / operations_per_image(settings, data.record.shape)
    examples = int(np.clip(affordable, _FEWEST_EXAMPLES, MOST_EXAMPLES))

    def ready(each: Model) -> Inference:
        return Inference.claiming(allotment.device, each, allotment.threads)

    parts = [held_out(ready(model), data, examples)] if settings.holdout else []
    for folder in map(RunFolder, work.folds):
        fold = read_record(RunRecord, folder.record).identity.fold
        assert fold, "the planner lists only folds"
        parts.append(held_out(ready(load_model(folder.trained, trust_code=True)), with_fold(data, fold), examples))
    if work.folds:
        learn_the_familiar(ready(model), data, data.rows(TRAIN, VAL), examples)
    model.finish = fitted(parts, data, work.finishing.aim)
    if len(work.sources) > 1:
        model.finish = replace(model.finish, chosen_by=work.finishing.select_by or "loss")
    prints = np.unique(short_fingerprints(data.images[row] for row in data.rows(TRAIN, VAL)))
    model.seen = torch.from_numpy(prints[:MOST_FINGERPRINTS])
    return parts


def _keep_held_out(found: Found, model: Model, file: Path) -> Path:
    outputs, of_one_view = _calibrated(np.stack([found.outputs, found.of_one_view]), model)
    with replacing(file) as partial:
        np.savez(partial, outputs=outputs, of_one_view=of_one_view, distances=found.distances)
    return file


def _keep_out_of_fold(parts: list[HeldOut], model: Model, file: Path) -> Path:
    outputs = _calibrated(np.concatenate([part.found.outputs for part in parts]), model)
    with replacing(file) as partial:
        np.savez(partial, rows=np.concatenate([part.rows for part in parts]), outputs=outputs)
    return file


def _calibrated(outputs: Outputs, model: Model) -> Outputs:
    return model.objective.calibrated(torch.from_numpy(outputs), model.finish.calibration).numpy()
