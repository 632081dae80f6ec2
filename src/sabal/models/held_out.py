"""Fitting calibration, a threshold and the limit of the familiar, on images that a network was not trained on."""

from dataclasses import dataclass

import numpy as np
import torch

from sabal.data.packed import TRAIN, VAL, Dataset, Rows
from sabal.models.familiarity import Familiarity
from sabal.models.inference import Inference
from sabal.problems.objectives import objective_for
from sabal.problems.problem import Outputs, Targets
from sabal.records.finish import Aim, Finish, Threshold
from sabal.statistics import thresholds

_ROUNDING = 1e-5  # so that a batch of another size, whose last bits differ, falls on the same side of a cut
NOTHING_HELD_OUT = (
    "Its recipe held no images out, so its confidence is not calibrated, it has no threshold, and it cannot tell "
    "unfamiliar images. For these, set holdout: true."
)


@dataclass(frozen=True)
class HeldOut:
    targets: Targets
    outputs: Outputs
    distances: Outputs


def learn_the_familiar(inference: Inference, data: Dataset, rows: Rows, most: int) -> None:
    """From some of the `rows`, which are chosen by their content."""
    sample = np.sort(rows[np.argsort(data.units[rows], kind="stable")][:: -(-len(rows) // most)])
    features = torch.from_numpy(np.concatenate(list(inference.features(data.images, sample))))
    inference.model.familiarity = Familiarity.fit(features).to(inference.engine.device)


def held_out(inference: Inference, data: Dataset, most_examples: int) -> HeldOut:
    learn_the_familiar(inference, data, data.rows(TRAIN), most_examples)
    found = inference.outputs(data.images, rows := data.rows(VAL)).require_finite()
    return HeldOut(data.labels[rows], found.outputs, found.distances)


def fitted(parts: list[HeldOut], data: Dataset, aim: Aim | None) -> Finish:
    if not parts:
        return Finish(notes=[NOTHING_HELD_OUT])
    targets = np.concatenate([part.targets for part in parts])
    outputs = torch.from_numpy(np.concatenate([part.outputs for part in parts]))
    objective, notes = objective_for(data.record.task), []
    calibration = objective.calibration(outputs, torch.from_numpy(targets)).affine
    if (limit := thresholds.for_unfamiliar(np.concatenate([part.distances for part in parts]))) is None:
        notes.append(
            f"It cannot tell unfamiliar images: that needs {thresholds.FEWEST_FOR_UNFAMILIAR} validation images, and "
            f"it had {len(targets)}. Add images, or raise split.val."
        )
    threshold = None
    if aim:
        label = data.classes.index(aim.label)
        threshold, note = _threshold(
            aim, objective.calibrated(outputs, calibration)[:, label].numpy(), targets == label
        )
        notes += [note] if note else []
    return Finish(len(targets), calibration, threshold, limit and round(limit + 10 * _ROUNDING, 4), notes=notes)


def _threshold(aim: Aim, probabilities: Outputs, is_of_class: np.ndarray) -> tuple[Threshold | None, str]:
    if aim.measure == "recall":
        cut = thresholds.for_recall(probabilities[is_of_class], aim.share)
    else:
        cut = thresholds.for_precision(probabilities, is_of_class, aim.share)
    if cut is not None:
        return Threshold(aim, float(f"{cut * (1 - 10 * _ROUNDING):.5g}")), ""
    needed, count = thresholds.fewest_needed(aim.measure, aim.share), int(is_of_class.sum())
    why = f"that needs {needed:,} held-out images of the class, and it had {count:,}. Add some, or ask for less"
    if count >= needed:
        why = "even its surest answers fall short of that. Ask for less"
    return None, (
        f'It has no threshold for {aim.share * 100:g}% {aim.measure} of "{aim.label}", and answers with the likeliest '
        f"class: {why}."
    )
