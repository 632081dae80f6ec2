"""Showing a run's progress: on the terminal, in the log and in TensorBoard."""

import logging
import math
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path

from torch.utils.tensorboard import SummaryWriter

from sabal.progress import log, progress
from sabal.records.runs import Epoch
from sabal.training.history import History

_SECONDS_BETWEEN_LINES = 5  # on the terminal; the log has every epoch


class Monitor:
    def __init__(self, name: str, curves: Path | None, history: History, total_steps: int) -> None:
        self._name, self._total_steps = name, total_steps
        self._epochs = math.ceil(total_steps / history.steps_per_epoch)
        self._last_shown = time.monotonic()
        # Written anew from the history, so that a resumed run shows no epoch twice.
        self._writer = None
        if curves:
            shutil.rmtree(curves, ignore_errors=True)
            self._writer = SummaryWriter(curves, flush_secs=10)
        for number, scores in enumerate(history.epochs, 1):
            self._plot(number, scores)

    def epoch(self, history: History) -> AbstractContextManager[Callable[[int], object]]:
        steps = min(history.steps_per_epoch, self._total_steps - history.ended_steps)
        return progress(self._title(len(history.epochs) + 1), steps, " steps", history.running.steps)

    def report(self, history: History) -> None:
        scores = history.epochs[-1]
        parts = [f"{split} loss {loss:.4f}, accuracy {accuracy:.2%}" for split, loss, accuracy in _by_split(scores)]
        is_due = len(history.epochs) == self._epochs or time.monotonic() - self._last_shown >= _SECONDS_BETWEEN_LINES
        self._last_shown = time.monotonic() if is_due else self._last_shown
        log.log(logging.INFO if is_due else logging.DEBUG, f"{self._title(len(history.epochs))}: {'; '.join(parts)}")
        self._plot(len(history.epochs), scores)

    def close(self) -> None:
        if self._writer:
            self._writer.close()

    def _title(self, number: int) -> str:
        return f"{self._name} epoch {number}/{self._epochs}"

    def _plot(self, number: int, scores: Epoch) -> None:
        if self._writer:
            for split, loss, accuracy in _by_split(scores):
                self._writer.add_scalar(f"loss/{split}", loss, number)
                self._writer.add_scalar(f"accuracy/{split}", accuracy, number)


def _by_split(scores: Epoch) -> Iterator[tuple[str, float, float]]:
    yield "train", scores.train_loss, scores.train_accuracy
    if scores.val_loss is not None and scores.val_accuracy is not None:
        yield "val", scores.val_loss, scores.val_accuracy
