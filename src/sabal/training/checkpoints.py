"""Saving a run between two steps, and taking it up again."""

import io
import time
import zipfile
from contextlib import suppress
from dataclasses import dataclass

import torch

from sabal.errors import Interrupted
from sabal.files import write_bytes, write_json
from sabal.progress import log
from sabal.records.folders import RunFolder
from sabal.records.speedups import Speedups
from sabal.records.storage import read_record
from sabal.signals import Requests
from sabal.training.session import Session


@dataclass(frozen=True)
class Choices:
    hardware: str
    ranks: int
    speedups: Speedups


class Checkpoints:
    def __init__(self, name: str, run: RunFolder, requests: Requests, every_seconds: float) -> None:
        self._name, self._run = name, run
        self._requests, self._answered = requests, 0
        self._every_seconds = every_seconds
        self._due = time.monotonic() + every_seconds
        # Saving imports and loads parts of torch, which a signal may by then have put out of reach with the image.
        torch.save({"weights": torch.zeros(1).detach().clone()}, io.BytesIO())

    def first_choices(self, hardware: str, ranks: int) -> Speedups | None:
        """The speed-ups that the run began with, if that was on the same hardware."""
        with suppress(FileNotFoundError, ValueError):
            saved = read_record(Choices, self._run.checkpoints / "choices.json")
            if (saved.hardware, saved.ranks) == (hardware, ranks):
                return saved.speedups
        return None

    def keep(self, choices: Choices) -> None:
        write_json(self._run.checkpoints / "choices.json", choices)

    def discard(self) -> None:
        for path in self._run.saved_checkpoints():
            path.unlink(missing_ok=True)

    def resume(self, session: Session) -> None:
        saved = self._run.saved_checkpoints()
        session.engine.ranks.wait_for_all()  # so that every rank has the same list
        for partial in self._run.checkpoints.glob(".partial-*.pt"):
            partial.unlink(missing_ok=True)
        for path in saved:
            with suppress(FileNotFoundError):  # another rank has found it damaged
                if _is_whole(content := path.read_bytes()):
                    session.load_state_dict(torch.load(io.BytesIO(content), map_location="cpu", weights_only=True))
                    log.info(f"{self._name}: resuming at step {session.history.steps:,} of {session.total_steps:,}")
                    return
                log.warning(f"{self._name}: {path} is damaged; going back to what came before it")
                path.unlink()

    def is_asked_for(self) -> bool:
        return self._requests.stop or self._requests.saves > self._answered

    def save_if_due(self, session: Session) -> None:
        is_due, must_stop = session.engine.ranks.any(
            self.is_asked_for() or time.monotonic() >= self._due, self._requests.stop
        )
        if not (is_due or must_stop):
            return
        self._answered = self._requests.saves
        session.history.check_finite(session.history.running.scores().loss)
        if session.engine.ranks.is_first:
            self._save(session)
        self._due = time.monotonic() + self._every_seconds
        if must_stop:
            raise Interrupted

    def _save(self, session: Session) -> None:
        # Through memory, because torch reports a full disk as an obscure error of its own.
        buffer = io.BytesIO()
        torch.save(session.state_dict(), buffer)
        write_bytes(self._run.checkpoints / f"step-{session.history.steps:012}.pt", buffer.getvalue())
        for old in self._run.saved_checkpoints()[2:]:
            old.unlink()


def _is_whole(content: bytes) -> bool:
    """torch writes a checksum for each tensor, but does not verify it when loading."""
    try:
        return zipfile.ZipFile(io.BytesIO(content)).testzip() is None
    except (zipfile.BadZipFile, EOFError, ValueError, NotImplementedError):
        return False
