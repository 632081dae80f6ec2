"""Saying what the controller is waiting for, on its terminal and to `sabal status`."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from sabal.files import write_text
from sabal.progress import say
from sabal.project import STATE
from sabal.runtime.slurm import Unanswered

Answer = TypeVar("Answer")
NOTES = STATE / "waiting"
FIRST_PAUSE, LONGEST_PAUSE = 2, 60  # seconds


class Waiting:
    """For one thing. It is said once, however long it lasts."""

    def __init__(self, subject: str) -> None:
        self._subject, self._is_said = subject, False
        self._note = NOTES / f"{subject.replace(' ', '-')}.txt"

    def since(self, reason: str) -> None:
        if not self._is_said:
            self._is_said = True
            say(line := f"Waiting for {self._subject}: {' '.join(reason.split())}")
            with suppress(OSError):
                write_text(self._note, line)

    def is_over(self) -> None:
        if self._is_said:
            self._is_said = False
            self._note.unlink(missing_ok=True)


def patiently(question: Callable[[], Answer]) -> Answer:
    waiting, pause = Waiting("Slurm to answer"), FIRST_PAUSE
    while True:
        try:
            answer = question()
        except Unanswered as silence:
            waiting.since(str(silence))
            time.sleep(pause)
            pause = min(2 * pause, LONGEST_PAUSE)
        else:
            waiting.is_over()
            return answer
