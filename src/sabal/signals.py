"""Requests from outside a job."""

import os
import signal
import threading
import time
from dataclasses import dataclass
from types import FrameType

_LEAST_MARGIN, _MOST_MARGIN, _SHARE_AS_MARGIN = 10, 120, 0.1  # of the time left, for a last step and a checkpoint


@dataclass
class Requests:
    """For training. The handlers only take note; the loop acts between two steps."""

    saves: int = 0  # counted, so that each of the runs under way can answer
    stop: bool = False
    is_out_of_time: bool = False

    def listen(self) -> None:
        """Slurm's signals also kill what serves an unprivileged image, so the job ends itself before its time limit."""
        for number in (signal.SIGUSR1, signal.SIGTERM, signal.SIGINT):
            signal.signal(number, self._note)
        if end := float(os.environ.get("SABAL_ALLOCATION_ENDS") or 0):
            left = end - time.time()
            timer = threading.Timer(
                left - min(max(_SHARE_AS_MARGIN * left, _LEAST_MARGIN), _MOST_MARGIN), self._time_up
            )
            timer.daemon = True
            timer.start()

    def _note(self, number: int, _frame: FrameType | None) -> None:
        self.saves += 1
        self.stop |= number != signal.SIGUSR1

    def _time_up(self) -> None:
        self.is_out_of_time = self.stop = True


def interrupt_once() -> None:
    """For the other stages. Slurm sends its signal several times, and the later ones must not cut tidying short."""
    numbers = (signal.SIGTERM, signal.SIGINT)

    def interrupt(_number: int, _frame: FrameType | None) -> None:
        for number in numbers:
            signal.signal(number, signal.SIG_IGN)
        raise KeyboardInterrupt

    for number in numbers:
        signal.signal(number, interrupt)
