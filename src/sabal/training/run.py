"""The train stage: one run, from its packed data to its model file."""

import shutil
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, TextIO

import torch._dynamo  # noqa: F401  (torch.optim imports this on first use, which is no part of a run's time)

from sabal.data.folds import with_fold
from sabal.data.packed import Packed
from sabal.errors import Interrupted, SabalError
from sabal.files import write_bytes, write_json
from sabal.jobs import Task, finish
from sabal.locks import Busy, acquire
from sabal.models import library
from sabal.models.devices import Device, choose_device
from sabal.models.model_file import serialise
from sabal.progress import log, logging_to
from sabal.signals import Requests
from sabal.study.architectures import is_from_library
from sabal.study.cost import is_for_one_thread
from sabal.study.folders import RunFolder
from sabal.study.settings import Settings
from sabal.training import torchrun
from sabal.training.checkpoints import Checkpoints
from sabal.training.graphs import on_own_stream
from sabal.training.loop import fit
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
            device = device_for(task, threads)
            steps = train_on(device, task, requests)
            for _ in on_own_stream(steps) if device.is_tuned_gpu else steps:
                yield
                if task["at_once"] > 1 and device.kind == "cpu":  # another run has had its turn
                    device.activate()
        shutil.rmtree(run.checkpoints, ignore_errors=True)
    if requests.stop:
        raise Interrupted


def _lock(name: str, run: RunFolder) -> TextIO:
    try:
        return acquire(run.path / ".lock")
    except Busy as holder:
        log.info(f"{name}: waiting for {holder}, which is training it")
        return acquire(run.path / ".lock", _SECONDS_FOR_TWIN)


def device_for(task: Task, threads: int, card: int = 0) -> Device:
    settings = Settings.model_validate(task["identity"]["settings"])
    is_tiny = is_for_one_thread(settings, Packed.open(Path(task["data"])).about["shape"])
    device = choose_device(task["device"], threads, settings.precision, settings.gpu_speedups, card)
    return device.for_tiny_steps() if is_tiny else device


def train_on(device: Device, task: Task, requests: Requests) -> Iterator[None]:
    run = RunFolder(Path(task["run"]))
    if is_from_library(model := task["identity"]["settings"]["model"]):
        library.describe(model)  # imports timm, which is no part of the run's time
    session = Session(task, with_fold(Packed.open(Path(task["data"])), task["identity"]["fold"]), device, requests)
    checkpoints = Checkpoints(task["name"], run, requests, task["checkpoint_seconds"])
    checkpoints.resume(session)
    curves = run.tensorboard if session.ranks.is_first else None
    with closing(Monitor(task["name"], curves, session.history, session.total_steps)) as monitor:
        yield from fit(session, checkpoints, monitor)
        allocations = session.allocations()
    if session.ranks.is_first:
        _store(task, run, session, allocations)


def _store(task: Task, run: RunFolder, session: Session, allocations: list[dict[str, Any]]) -> None:
    session.history.check_finite(*(weights.detach().sum().item() for weights in session.network.parameters()))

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
