"""Fitting calibration, thresholds and the limit of the familiar, on images that a network was not trained on."""

from dataclasses import dataclass

import numpy as np
import torch

from sabal.data.packed import TRAIN, VAL, Dataset, Rows
from sabal.models.familiarity import Familiarity
from sabal.models.inference import Found, Inference
from sabal.problems.aims import SLACK
from sabal.problems.objectives import objective_for
from sabal.problems.problem import Targets
from sabal.records.finish import Aim, Finish
from sabal.statistics import thresholds

NOTHING_HELD_OUT = (
    "Its recipe held no images out, so it has no calibration, thresholds or intervals, and it cannot tell "
    "unfamiliar images. For these, set holdout: true."
)


@dataclass(frozen=True)
class HeldOut:
    rows: Rows
    targets: Targets
    found: Found


def learn_the_familiar(inference: Inference, data: Dataset, rows: Rows, most: int) -> None:
    """From some of the `rows`, which are chosen by their content."""
    sample = np.sort(rows[np.argsort(data.units[rows], kind="stable")][:: -(-len(rows) // most)])
    features = torch.from_numpy(np.concatenate(list(inference.features(data.images, sample))))
    inference.model.familiarity = Familiarity.fit(features).to(inference.engine.device)


def held_out(inference: Inference, data: Dataset, most_examples: int) -> HeldOut:
    learn_the_familiar(inference, data, data.rows(TRAIN), most_examples)
    found = inference.outputs(data.images, rows := data.rows(VAL)).require_finite()
    return HeldOut(rows, data.labels[rows], found)


def fitted(parts: list[HeldOut], data: Dataset, aim: Aim | None) -> Finish:
    if not parts:
        return Finish(notes=[NOTHING_HELD_OUT])
    targets = np.concatenate([part.targets for part in parts])
    outputs = torch.from_numpy(np.concatenate([part.found.outputs for part in parts]))
    objective, notes = objective_for(data.record.task), []
    calibration = objective.calibration(outputs, objective.to_learn(targets, data.record.units)).affine
    if (limit := thresholds.for_unfamiliar(np.concatenate([part.found.distances for part in parts]))) is None:
        notes.append(
            f"It cannot tell unfamiliar images: that needs {thresholds.FEWEST_FOR_UNFAMILIAR} validation images, and "
            f"it had {len(targets)}. Add images, or raise split.val."
        )
    finish = Finish(len(targets), calibration, unfamiliar_beyond=limit and round(limit + SLACK, 4), notes=notes)
    return data.problem.fitted(finish, targets, objective.calibrated(outputs, calibration).numpy(), aim)
