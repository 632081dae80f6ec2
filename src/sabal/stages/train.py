"""The train stage: one run, in this process or in one for each GPU."""

import shutil
from collections.abc import Generator
from dataclasses import replace

from sabal.engine.hardware import claim_hardware
from sabal.errors import Interrupted, SabalError, explain
from sabal.locks import Busy, Held, acquire
from sabal.progress import log, logging_to
from sabal.records.folders import RunFolder
from sabal.records.seals import sound
from sabal.records.work import Allotment, Train
from sabal.signals import Requests
from sabal.stages.train_on_ranks import launch
from sabal.training.fitting import train_on

_SECONDS_FOR_TWIN = 45  # Slurm kills a job that is ending after 30


def progress_of(work: Train) -> object:
    """Changes whenever the run saves a newer checkpoint."""
    return [path.name for path in RunFolder(work.run).saved_checkpoints()[:1]]


def train(work: Train, allotment: Allotment, requests: Requests) -> Generator[None, None, None]:
    """Yields after each step, so that runs can take turns."""
    run = RunFolder(work.run)
    with _lock(work.name, run), logging_to(run.log, work.name if allotment.at_once > 1 else None):
        try:
            if sound(run.training_seal):
                pass  # by a job that was requeued, or that an earlier controller left
            elif allotment.ranks > 1 and not work.identity.settings.is_partly_frozen:
                launch(work, allotment, requests)
            else:
                yield from train_on(claim_hardware(allotment.device), work, replace(allotment, ranks=1), requests)
        except Exception as error:
            log.debug(f"{work.name}: {'interrupted' if isinstance(error, Interrupted) else explain(error)}")
            raise
        shutil.rmtree(run.checkpoints, ignore_errors=True)
    if requests.stop:
        raise Interrupted


def _lock(name: str, run: RunFolder) -> Held:
    try:
        return acquire(run.path / ".lock")
    except Busy as holder:
        log.info(f"{name}: waiting for {holder}, which is training it")
    try:
        return acquire(run.path / ".lock", _SECONDS_FOR_TWIN)
    except Busy as holder:
        raise SabalError(
            f"it is already being trained by {holder}. Let that finish, or stop it, and run again; "
            "its progress is kept either way."
        ) from None
