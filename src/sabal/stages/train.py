"""The train stage: one run, from its packed data to its model file."""

import gc
import shutil
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, TextIO

from sabal.data.folds import with_fold
from sabal.data.packed import TRAIN, Dataset
from sabal.engine.engine import Engine
from sabal.engine.hardware import Hardware, claim_hardware
from sabal.engine.speedups import Unusable, Workload, after_error, for_training
from sabal.errors import Interrupted, NeedsNewProcess, SabalError
from sabal.files import write_bytes, write_json
from sabal.runtime.jobs import Task, finish
from sabal.locks import Busy, acquire
from sabal.models.networks import library
from sabal.models.file import serialise
from sabal.progress import log, logging_to
from sabal.signals import Requests
from sabal.config.architectures import is_from_library
from sabal.records.folders import RunFolder
from sabal.config.settings import Settings
from sabal.training import torchrun
from sabal.training.checkpoints import Checkpoints
from sabal.training.loop import fit, training_step
from sabal.training.monitor import Monitor
from sabal.training.session import Session

_SECONDS_FOR_TWIN = 45  # Slurm kills a job that is ending after 30


def progress_of(task: Task) -> object:
    """Changes whenever the run saves a newer checkpoint."""
    return [path.name for path in RunFolder(Path(task["run"])).saved_checkpoints()[:1]]


def train(task: Task, threads: int, requests: Requests) -> None:
    finish(train_in_turns(task, threads, requests))


def train_in_turns(task: Task, threads: int, requests: Requests) -> Iterator[None]:
    run = RunFolder(Path(task["run"]))
    try:
        lock = _lock(task["name"], run)
    except Busy as holder:
        raise SabalError(
            f"it is already being trained by {holder}. Let that finish, or stop it, and run again; "
            "its progress is kept either way."
        ) from None
    with lock, logging_to(run.path / "train.log", task["name"] if task["at_once"] > 1 else None):
        if run.model.exists():
            pass
        elif task["ranks"] > 1 and not task["identity"]["settings"]["freeze"]:
            torchrun.launch(task, threads, requests)
        else:
            yield from train_on(claim_hardware(task["device"]), task, threads, requests)
        shutil.rmtree(run.checkpoints, ignore_errors=True)
    if requests.stop:
        raise Interrupted


def _lock(name: str, run: RunFolder) -> TextIO:
    try:
        return acquire(run.path / ".lock")
    except Busy as holder:
        log.info(f"{name}: waiting for {holder}, which is training it")
        return acquire(run.path / ".lock", _SECONDS_FOR_TWIN)


def train_on(hardware: Hardware, task: Task, threads: int, requests: Requests) -> Iterator[None]:
    """When a speed-up fails, the run is built anew without it, so that nothing of the failure is left."""
    settings = Settings.model_validate(task["identity"]["settings"])
    if is_from_library(settings.model):
        library.describe(settings.model)  # imports timm, which is no part of the run's time
    data = with_fold(Dataset.open(Path(task["data"])), task["identity"]["fold"])
    checkpoints = Checkpoints(task["name"], RunFolder(Path(task["run"])), requests, task["checkpoint_seconds"])
    ranks = 1 if settings.freeze else task["ranks"]
    steps = round((settings.epochs or 1) * len(data.rows(TRAIN)) / (settings.batch_size or 1))
    work = Workload(data.about["shape"], steps, ranks, task["operations_alike"])
    speedups = checkpoints.first_choices(hardware, ranks) or for_training(hardware, settings, work)
    checkpoints.keep_choices(hardware, ranks, speedups)
    while True:
        with Engine(hardware, speedups, threads).training() as engine:
            try:
                yield from _train(engine, task, data, checkpoints, requests)
                return
            except Exception as error:
                if (fewer := after_error(speedups, error)) is None:
                    raise
                log.warning(f"{task['name']}: {fewer.dropped[-1]}")
                if fewer.precision != speedups.precision:
                    checkpoints.discard()
                checkpoints.keep_choices(hardware, ranks, speedups := fewer)
                if isinstance(error, Unusable) and error.spoils_process:
                    raise NeedsNewProcess from None
        gc.collect()  # the card's memory, which the last try's objects may hold


def _train(engine: Engine, task: Task, data: Dataset, checkpoints: Checkpoints, requests: Requests) -> Iterator[None]:
    run = RunFolder(Path(task["run"]))
    session = Session(task, data, engine, requests)
    step = session.accelerated(training_step, Path(task["compiled"]))
    checkpoints.resume(session)
    curves = run.tensorboard if engine.ranks.is_first else None
    with closing(Monitor(task["name"], curves, session.history, session.total_steps)) as monitor:
        for _ in fit(session, step, checkpoints, monitor):
            yield
            if task["at_once"] > 1:
                engine.take_turn()
        allocations = session.allocations()
    session.check_finite()
    if engine.ranks.is_first:
        _store(task, run, session, allocations)


def _store(task: Task, run: RunFolder, session: Session, allocations: list[dict[str, Any]]) -> None:
    seconds = sum(allocation["seconds"] for allocation in allocations)
    record = {
        "format": 1,
        "identity": task["identity"],
        "code": task["code"],
        "train_images": session.train.count,
        "train_seconds": seconds,
        "epochs": session.history.epochs,
        "trace": session.history.trace,
        "untrained_examples": session.untrained_examples,
        "best_epoch": session.stopping.best_epoch,
        "allocations": allocations,
    }
    run.evaluation.unlink(missing_ok=True)  # these two are of a model that the user deleted
    shutil.rmtree(run.labelled, ignore_errors=True)
    write_json(run.record, record)
    write_bytes(run.model, serialise(session.finished_classifier()))
    kept = f", keeping the weights of epoch {record['best_epoch']}" if record["best_epoch"] else ""
    log.info(f"{task['name']}: trained in {seconds:.1f} s{kept}{task.get('count', '')}")
