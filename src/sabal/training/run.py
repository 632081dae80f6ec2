"""The train stage: one run, from its packed data to its model file."""

import shutil
from contextlib import closing
from pathlib import Path

import torch._dynamo  # noqa: F401  (torch.optim imports this on first use, which is no part of a run's time)

from sabal.data.packed import Packed
from sabal.errors import Interrupted, SabalError
from sabal.files import write_bytes, write_json
from sabal.jobs import Task
from sabal.locks import Busy, acquire
from sabal.models import library
from sabal.models.devices import choose_device
from sabal.models.model_file import serialise
from sabal.progress import log, logging_to
from sabal.signals import Requests
from sabal.study.architectures import is_from_library
from sabal.study.folders import RunFolder
from sabal.training.checkpoints import Checkpoints
from sabal.training.loop import fit
from sabal.training.monitor import Monitor
from sabal.training.session import Session

_SECONDS_FOR_TWIN = 45  # Slurm kills a job that is ending after 30


def progress_of(task: Task) -> object:
    """Changes whenever the run saves a newer checkpoint."""
    return [path.name for path in RunFolder(Path(task["run"])).saved_checkpoints()[:1]]


def train(task: Task, threads: int, requests: Requests) -> None:
    run = RunFolder(Path(task["run"]))
    try:
        lock = acquire(run.path / ".lock", _SECONDS_FOR_TWIN)
    except Busy as holder:
        raise SabalError(
            f"it is already being trained by {holder}. Let that finish, or stop it, and run again; "
            "its progress is kept either way."
        ) from None
    with lock, logging_to(run.path / "train.log"):
        checkpoints = Checkpoints(run, requests, task["checkpoint_seconds"])
        if not run.model.exists():
            _train(task, run, checkpoints, threads, requests)
        checkpoints.remove()
    if requests.stop:
        raise Interrupted


def _train(task: Task, run: RunFolder, checkpoints: Checkpoints, threads: int, requests: Requests) -> None:
    identity = task["identity"]
    settings = identity["settings"]
    if is_from_library(settings["model"]):
        library.describe(settings["model"])  # imports timm, which is no part of the run's time
    device = choose_device(task["device"], threads, settings["precision"], settings["gpu_speedups"])
    session = Session(task, Packed.open(Path(task["data"])), device, requests)
    checkpoints.resume(session)
    with closing(Monitor(task["name"], run.tensorboard, session.history, session.total_steps)) as monitor:
        fit(session, checkpoints, monitor)
        allocations = session.allocations()
    session.history.check_finite(*(weights.detach().sum().item() for weights in session.network.parameters()))

    seconds = sum(allocation["seconds"] for allocation in allocations)
    record = {
        "format": 1,
        "identity": identity,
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
    log.info(f"{task['name']}: trained in {seconds:.1f} s{kept}")
