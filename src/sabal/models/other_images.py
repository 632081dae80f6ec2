"""Scoring a stored model on labelled images that are not its study's."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from sabal.config.catalogue import CATALOGUE
from sabal.config.study import Packing
from sabal.config.tasks import SINGLE_LABEL
from sabal.data.readers import READERS
from sabal.data.sources.built_in import test_items
from sabal.data.sources.items import Findings, Item, image_array, left_out, require_opened
from sabal.data.sources.labelling import labelled_items
from sabal.data.sources.listing import list_folder
from sabal.errors import SabalError, some
from sabal.models.familiarity import MOST_FINGERPRINTS, short_fingerprints
from sabal.models.predictor import Predictor
from sabal.records.datasets import Skipped
from sabal.records.evaluations import OtherEvaluation


def evaluate_on(predictor: Predictor, source: Path, wanted: Packing, scratch: Path) -> OtherEvaluation:
    """All the source's images, whatever splits it gives; of a built-in dataset, the test images."""
    findings, task = Findings(), predictor.problem.task.name
    wanted = replace(wanted, task=task, likely_labels=predictor.classes)
    if wanted.built_in and task != SINGLE_LABEL:
        raise SabalError(f"it has one class for each image, and the model's task is {task}")
    try:
        if wanted.built_in:
            items = test_items(CATALOGUE[wanted.built_in], source, wanted, scratch)
        else:
            items = labelled_items(source, list_folder(source) if source.is_dir() else None, wanted, scratch, findings)
        return _scored(predictor, items, findings)
    finally:
        image_array.cache_clear()  # on NFS, a file that is still mapped cannot be deleted


def _scored(predictor: Predictor, items: list[Item], findings: Findings) -> OtherEvaluation:
    problem, model = predictor.problem, predictor.classifier
    items, new = READERS[problem.task.name].matched(items, predictor.classes)
    if not items:
        raise SabalError(
            f"none of its classes, {some(new)}, is one of the model's, {some(predictor.classes, 20)}. "
            "Rename its folders or labels, or in a study map them with classes: {model's name: [its name]}"
        )
    kept, outputs, prints, unfamiliar, noted = [], [], [], [], Counter[str]()
    remaining = iter(items)
    for batch in predictor.batches(item.location for item in items):
        for image, item in zip(batch.images, remaining, strict=False):
            if isinstance(image, str):
                require_opened(item.file, image, None)
                findings.skipped.append(Skipped(item.file, item.label, image))
            else:
                kept.append(item)
                noted.update(note.partition(" (")[0] for note in image.note.split("; ") if note)
        outputs.append(np.stack([batch.found.outputs, batch.found.of_one_view], 1))
        prints.append(short_fingerprints(iter(batch.pixels)))
        unfamiliar += batch.unfamiliar
    if not kept:
        raise SabalError(f"none of its images can be read as the model's were: {' '.join(left_out(findings.skipped))}")

    targets, fingerprints = problem.targets([item.target for item in kept]), np.concatenate(prints)
    keys = [
        str(each) if item.group is None else f"group {item.group}"
        for item, each in zip(kept, fingerprints, strict=True)
    ]
    units, both = np.unique(keys, return_inverse=True)[1], np.concatenate(outputs)
    seen = np.isin(fingerprints, [] if model.seen is None else model.seen.numpy())
    notes = [*left_out(findings.skipped), *findings.notes]
    notes += [f"In {count:,} of the images, {note}." for note, count in noted.items()]
    if model.seen is None or len(model.seen) == MOST_FINGERPRINTS:
        notes.append("This model does not list all of its training images, so some may be among these unnoticed.")
    rest = ~seen
    return OtherEvaluation(
        headline=problem.task.headline,
        scores=problem.score(targets, both[:, 0], units, both[:, 1]),
        without_seen=problem.score(targets[rest], both[rest, 0], units[rest], both[rest, 1])
        if seen.any() and rest.any()
        else None,
        seen=[item.file for item, is_seen in zip(kept, seen, strict=True) if is_seen],
        missing_classes=[
            name for name, count in zip(problem.classes, problem.counts(targets), strict=True) if not count
        ],
        new_classes=dict(new),
        unfamiliar=None if None in unfamiliar else unfamiliar.count(True),
        notes=notes,
    )
