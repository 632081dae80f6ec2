"""The training loop. Every recipe runs through it; they differ only in their settings."""

import torch

from sabal.training.checkpoints import Checkpoints
from sabal.training.history import Scores, Tally
from sabal.training.monitor import Monitor
from sabal.training.session import Session


def fit(session: Session, checkpoints: Checkpoints, monitor: Monitor) -> None:
    network, criterion, optimizer = session.network, session.criterion, session.optimizer
    history, stopping = session.history, session.stopping

    while not session.finished:
        network.train()
        with monitor.epoch(history) as advance:
            for images, labels in session.remaining_batches():
                with session.device.autocast():
                    outputs = network(images)
                loss = criterion(outputs.float(), labels)

                optimizer.zero_grad()
                optimizer.backward(loss)
                optimizer.step()

                history.running.add(loss, outputs, labels)
                advance(1)
                checkpoints.save_if_due(session)

        validation = validate(session)
        history.end_epoch(validation)
        stopping.update(validation, network)
        monitor.report(history)

    stopping.restore_best(network)


@torch.no_grad()
def validate(session: Session) -> Scores | None:
    if session.val is None:
        return None
    session.network.eval()
    tally = Tally(len(session.val), session.device)
    for images, labels in session.val.in_order():
        with session.device.autocast():
            outputs = session.network(images)
        tally.add(session.criterion(outputs.float(), labels), outputs, labels)
    return tally.scores()
