"""Single runs on small packed datasets, as a job does them."""

import subprocess
import sys

import numpy as np

from sabal.config.architectures import is_from_library
from sabal.config.recipes import DatasetFacts, fitted, with_overrides
from sabal.config.settings import OWN_ROLES, is_own
from sabal.data.packed import Dataset
from sabal.data.packing import Contents, move_into_place
from sabal.data.splits import fingerprints, split, units_of
from sabal.engine.hardware import Hardware
from sabal.files import read_json, write_json
from sabal.models.inference import Inference
from sabal.models.networks import library
from sabal.problems.kinds import PROBLEMS
from sabal.project import PROJECT
from sabal.records.finish import Finishing
from sabal.records.folders import RunFolder
from sabal.records.runs import Identity
from sabal.records.seals import seal_of, write_seal
from sabal.records.work import Allotment, Evaluate, FinishRun, Job, Source, Train
from sabal.scratch import scratch_folder
from sabal.signals import Requests
from sabal.stages import evaluate as evaluating
from sabal.stages import train as training
from sabal.stages.finish import finish


def pack(
    parent, shape=(12, 12, 1), classes=("a", "b", "c"), count=120, noise=60, task="single-label", to_units=lambda x: x
):
    """Noisy copies of a random picture for each class, which for another task also gives the labels or the number."""
    random = np.random.default_rng(0)
    labels = np.arange(count) % len(classes)
    patterns = random.integers(0, 256, (len(classes), *shape))
    images = (patterns[labels] + random.normal(0, noise, (count, *shape))).clip(0, 255).astype(np.uint8)
    prints = fingerprints(images)
    units = units_of(prints, [], 0)
    splits = split(units, labels.tolist(), 0.2, 0.2)
    files = [f"{classes[label]}/{row}.png" for row, label in enumerate(labels)]
    if task == "multi-label":
        labels = np.int8(labels[:, None] <= np.arange(len(classes)) % 2 + np.arange(len(classes)) // 2)
        labels[::7, 0] = -1
    elif task == "regression":
        labels, classes = to_units(labels + random.normal(0, 0.1, count)), ["amount"]
    target_units = PROBLEMS[task](classes).units_of(labels[splits == 0])
    contents = Contents(files, prints, labels, splits, units, [], list(classes), task, target_units)
    with scratch_folder(parent) as stage:
        np.save(stage / "images.npy", images)
        folder = move_into_place(stage, contents, "")
    return Dataset.open(folder.path)


def settings_for(data, recipe, **overrides):
    flips, about = ("flip", "flip_vertical"), data.record
    facts = DatasetFacts("made", data.classes, tuple(about.shape), *about.images, flips, task=about.task)
    return fitted(recipe, with_overrides(recipe, overrides), facts)


def work_for(folder, data, recipe, seed=0, checkpoint_seconds=300, code=None, start=None, **overrides):
    """`code` is the folder of any model or loss of the user's, and `start` a file of starting weights."""
    settings, run = settings_for(data, recipe, **overrides), RunFolder(folder)
    network = library.describe(settings.model) if is_from_library(settings.model) else None
    sha256 = start and write_seal(seal_of(start), [start]).sha256
    return Train(
        name=folder.name,
        key=folder.name,
        output=run.training_seal,
        error=run.error,
        run=folder,
        data=data.folder,
        identity=Identity(settings, seed, None, data.record.training_key, {}, {}, network, sha256),
        code="code",
        own_code={role: code for role in OWN_ROLES if is_own(getattr(settings, role))},
        weights=start,
        cache=folder.parent,
        checkpoint_seconds=checkpoint_seconds,
    )


def steps_of(work, requests=None, device="cpu", **allotment):
    return training.train(work, Allotment(device=device, **allotment), requests or Requests())


def train(work, requests=None, **allotment):
    for _ in steps_of(work, requests, **allotment):
        pass
    return RunFolder(work.run)


def evaluate(work):
    run, allotment = RunFolder(work.run), Allotment(device="cpu")
    common = {"name": work.name, "key": "", "run": run.path, "data": work.data, "code": "", "error": run.error}
    sources = [Source("", run.path, run.path)]
    finish(FinishRun(**common, output=run.finish_seal, sources=sources, finishing=Finishing()), allotment)
    evaluating.evaluate(Evaluate(**common, output=run.evaluation_seal, on_test=True), allotment)


def start(folder, work, *options, at_once=1, **streams):
    """A training job, in a process of its own."""
    write_json(folder / "job.work", Job(work, at_once))
    return subprocess.Popen([sys.executable, PROJECT / "scripts/train.py", folder / "job.json", *options], **streams)


def outcome(run):
    record = read_json(run.record)
    return run.trained.read_bytes(), record["epochs"], record["trace"], record["best_epoch"]


def probabilities(classifier, images, rows, device="cpu"):
    return Inference.on(Hardware.of(device), classifier, 1).probabilities(images, rows)
