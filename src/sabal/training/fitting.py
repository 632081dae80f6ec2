"""One run on some hardware, from its packed data to its weights. A run's key covers what this imports."""

import gc
from collections.abc import Generator
from contextlib import closing

from sabal.config.architectures import is_from_library
from sabal.data.folds import with_fold
from sabal.data.packed import TRAIN, Dataset
from sabal.engine.engine import Engine
from sabal.engine.fallbacks import Unusable, after_error
from sabal.engine.hardware import Hardware
from sabal.engine.speedups import Workload, for_training
from sabal.errors import NeedsNewProcess
from sabal.models.networks import library
from sabal.progress import log
from sabal.records.folders import RunFolder
from sabal.records.work import Allotment, Train
from sabal.signals import Requests
from sabal.training.checkpoints import Checkpoints, Choices
from sabal.training.loop import fit, training_step
from sabal.training.monitor import Monitor
from sabal.training.session import Session
from sabal.training.storing import store

Steps = Generator[None, None, None]


def train_on(hardware: Hardware, work: Train, allotment: Allotment, requests: Requests) -> Steps:
    """When a speed-up fails, the run is built anew without it, so that nothing of the failure is left."""
    settings, fold, ranks = work.identity.settings, work.identity.fold, allotment.ranks
    if is_from_library(settings.model):
        library.load(settings.model)  # which is no part of the run's time
    data = with_fold(Dataset.open(work.data), fold) if fold else Dataset.open(work.data)
    checkpoints = Checkpoints(work.name, RunFolder(work.run), requests, work.checkpoint_seconds)
    steps = round((settings.epochs or 1) * len(data.rows(TRAIN)) / (settings.batch_size or 1))
    workload = Workload(data.record.shape, steps, ranks, work.operations_alike)
    speedups = checkpoints.first_choices(hardware.name, ranks) or for_training(hardware, settings, workload)
    checkpoints.keep(Choices(hardware.name, ranks, speedups))
    while True:
        with Engine(hardware, speedups, allotment.threads).training() as engine:
            try:
                yield from _train(Session(work, data, engine, allotment.at_once, requests), work, checkpoints)
                return
            except Exception as error:
                if (fewer := after_error(speedups, error)) is None:
                    raise
                log.warning(f"{work.name}: {fewer.dropped[-1]}")
                if fewer.precision != speedups.precision:
                    checkpoints.discard()
                checkpoints.keep(Choices(hardware.name, ranks, speedups := fewer))
                if isinstance(error, Unusable) and error.spoils_process:
                    raise NeedsNewProcess from None
        gc.collect()  # the card's memory, which the last try's objects may hold


def _train(session: Session, work: Train, checkpoints: Checkpoints) -> Steps:
    step = session.accelerated(training_step, work.cache / "compiled")
    checkpoints.resume(session)
    with closing(Monitor(work.name, RunFolder(work.run), session)) as monitor:
        for _ in fit(session, step, checkpoints, monitor):
            yield
            if session.runs_at_once > 1:
                session.engine.take_turn()
        allocations = session.allocations()
    session.check_finite()
    if session.engine.ranks.is_first:
        store(work, session.finished_classifier(), session, allocations)
