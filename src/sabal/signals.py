"""Requests from outside a job."""

import signal
from dataclasses import dataclass
from types import FrameType


@dataclass
class Requests:
    """For training. The handlers only take note; the loop acts between two steps."""

    saves: int = 0  # counted, so that each of the runs under way can answer
    stop: bool = False

    def listen(self) -> None:
        """Slurm's warning can come long before the limit, so it asks for a checkpoint and no more."""
        for number in (signal.SIGUSR1, signal.SIGTERM, signal.SIGINT):
            signal.signal(number, self._note)

    def _note(self, number: int, _frame: FrameType | None) -> None:
        self.saves += 1
        self.stop |= number != signal.SIGUSR1


def interrupt_once() -> None:
    """For the other stages. Slurm sends its signal several times, and the later ones must not cut tidying short."""
    numbers = (signal.SIGTERM, signal.SIGINT)

    def interrupt(_number: int, _frame: FrameType | None) -> None:
        for number in numbers:
            signal.signal(number, signal.SIG_IGN)
        raise KeyboardInterrupt

    for number in numbers:
        signal.signal(number, interrupt)
