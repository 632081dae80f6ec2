"""Showing a run's progress: on the terminal, in the log, in TensorBoard and to `sabal status`."""

import logging
import math
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from torch.utils.tensorboard import SummaryWriter

from sabal.files import write_json
from sabal.progress import log, progress
from sabal.records.folders import RunFolder
from sabal.records.runs import Epoch
from sabal.records.status import Progress
from sabal.training.history import History
from sabal.training.session import Session

_SECONDS_BETWEEN_LINES = 5  # on the terminal; the log has every epoch
_SECONDS_BETWEEN_NOTES = 5


class Monitor:
    def __init__(self, name: str, run: RunFolder, session: Session) -> None:
        self._name, self._session, self._history = name, session, session.history
        self._epochs = math.ceil(session.total_steps / session.history.steps_per_epoch)
        self._started = self._last_shown = self._last_noted = time.monotonic()
        self._first_step, self._score = session.history.steps, session.task.running
        self._run = run if session.engine.ranks.is_first else None
        self._writer = None
        if self._run:  # written anew from the history, so that a resumed run shows no epoch twice
            shutil.rmtree(run.tensorboard, ignore_errors=True)
            self._writer = SummaryWriter(run.tensorboard, flush_secs=10)
        for number, scores in enumerate(session.history.epochs, 1):
            self._plot(number, scores)
        self._note(is_training=True)

    @contextmanager
    def epoch(self, history: History) -> Iterator[Callable[[int], None]]:
        steps = min(history.steps_per_epoch, self._session.total_steps - history.ended_steps)
        with progress(self._title(len(history.epochs) + 1), steps, " steps", history.running.steps) as show:

            def advance(amount: int) -> None:
                show(amount)
                if time.monotonic() - self._last_noted >= _SECONDS_BETWEEN_NOTES:
                    self._note(is_training=True)

            yield advance

    def report(self, history: History) -> None:
        scores = history.epochs[-1]
        parts = [f"{split} loss {loss:.4f}, {self._score} {share:.2%}" for split, loss, share in _by_split(scores)]
        is_due = len(history.epochs) == self._epochs or time.monotonic() - self._last_shown >= _SECONDS_BETWEEN_LINES
        self._last_shown = time.monotonic() if is_due else self._last_shown
        log.log(logging.INFO if is_due else logging.DEBUG, f"{self._title(len(history.epochs))}: {'; '.join(parts)}")
        self._plot(len(history.epochs), scores)

    def close(self) -> None:
        if self._writer:
            self._writer.close()
        self._note(is_training=False)

    def _note(self, is_training: bool) -> None:
        if not self._run:
            return
        history, self._last_noted = self._history, time.monotonic()
        steps, seconds = history.steps - self._first_step, self._last_noted - self._started
        validated = next(
            (each.val_accuracy for each in reversed(history.epochs) if each.val_accuracy is not None), None
        )
        trained = history.epochs[-1].train_accuracy if history.epochs else None
        noted = Progress(
            epoch=min(len(history.epochs) + 1, self._epochs),
            epochs=self._epochs,
            accuracy=trained if validated is None else validated,
            is_validated=validated is not None,
            seconds_left=(self._session.total_steps - history.steps) * seconds / steps if steps else None,
            card_seconds=sum(allocation.card_seconds for allocation in self._session.allocations()),
            is_training=is_training,
            score=self._score,
        )
        with suppress(OSError):  # no reason to lose a run
            write_json(self._run.progress, noted)

    def _title(self, number: int) -> str:
        return f"{self._name} epoch {number}/{self._epochs}"

    def _plot(self, number: int, scores: Epoch) -> None:
        if self._writer:
            for split, loss, accuracy in _by_split(scores):
                self._writer.add_scalar(f"loss/{split}", loss, number)
                self._writer.add_scalar(f"{self._score}/{split}", accuracy, number)


def _by_split(scores: Epoch) -> Iterator[tuple[str, float, float]]:
    yield "train", scores.train_loss, scores.train_accuracy
    if scores.val_loss is not None and scores.val_accuracy is not None:
        yield "val", scores.val_loss, scores.val_accuracy
