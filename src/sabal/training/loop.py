"""The training loop. Every recipe runs through it; they differ only in their settings."""

from collections.abc import Iterator

import torch
from torch import Tensor

from sabal.training.checkpoints import Checkpoints
from sabal.training.history import Scores, Tally, loss_and_hits
from sabal.training.monitor import Monitor
from sabal.training.session import Session


def fit(session: Session, checkpoints: Checkpoints, monitor: Monitor) -> Iterator[None]:
    """Yields after each step, so that the runs that share a GPU can take turns."""
    network, criterion, optimizer = session.forward, session.loss, session.optimizer
    history, stopping = session.history, session.stopping

    @session.accelerated
    def step(images: Tensor, labels: Tensor) -> Tensor:
        with session.device.autocast():
            outputs = network(images)
        loss = criterion(outputs.float(), labels)

        optimizer.zero_grad()
        optimizer.backward(loss)
        optimizer.step()
        return loss_and_hits(loss, outputs, labels)

    while not session.finished:
        network.train()
        with monitor.epoch(history) as advance:
            for images, labels in session.remaining_batches():
                optimizer.follow_schedule(history.steps)
                history.running.add(step(images, labels), labels)
                advance(1)
                checkpoints.save_if_due(session)
                yield

        validation = validate(session)
        history.end_epoch(validation)
        stopping.update(validation, session.network)
        monitor.report(history)

    stopping.restore_best(session.network)


@torch.no_grad()
def validate(session: Session) -> Scores | None:
    if session.val is None:
        return None

    @session.ranks.shared
    def score(images: Tensor, labels: Tensor) -> Tensor:
        with session.device.autocast():
            outputs = session.network(images)
        return loss_and_hits(session.criterion(outputs.float(), labels), outputs, labels)

    session.ranks.share_buffers(session.network.eval())
    tally = Tally(len(session.val), session.device)
    for images, labels in session.val.in_order():
        tally.add(score(images, labels), labels)
    return tally.scores()
