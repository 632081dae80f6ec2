"""The training loop. Every recipe runs through it; they differ only in their settings."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn

from sabal.engine.ranks import Step
from sabal.engine.rehearsal import Forward
from sabal.problems.objectives.objective import Objective
from sabal.training.checkpoints import Checkpoints
from sabal.training.history import Scores, Tally, loss_and_hits
from sabal.training.monitor import Monitor
from sabal.training.optimizer import Optimizer
from sabal.training.session import Session


def training_step(network: Forward, criterion: nn.Module, optimizer: Optimizer, objective: Objective) -> Step:
    def step(images: Tensor, labels: Tensor) -> Tensor:
        outputs = network(images)
        loss = criterion(outputs, labels)

        optimizer.zero_grad()
        optimizer.backward(loss)
        optimizer.step()
        return loss_and_hits(loss, objective.hits(outputs.detach(), labels))

    return step


def fit(session: Session, step: Step, checkpoints: Checkpoints, monitor: Monitor) -> Iterator[None]:
    """Yields after each step, so that the runs that share a GPU can take turns."""
    network, optimizer, history, stopping = session.network, session.optimizer, session.history, session.stopping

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
        stopping.update(validation, network)
        monitor.report(history)

    stopping.restore_best(network)


@torch.no_grad()
def validate(session: Session) -> Scores | None:
    if session.val is None:
        return None

    engine = session.engine
    network = engine.in_precision(session.network.eval())

    @engine.ranks.shared
    def score(images: Tensor, labels: Tensor) -> Tensor:
        outputs = network(images)
        return loss_and_hits(session.criterion(outputs, labels), session.objective.hits(outputs, labels))

    engine.ranks.share_buffers(session.network)
    tally = Tally(len(session.val), engine.device)
    for images, labels in session.val.in_order():
        tally.add(score(images, labels), labels)
    return tally.scores()
