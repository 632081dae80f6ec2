"""Saving a run between two steps, and taking it up again."""

import io
import shutil
import time
import zipfile

import torch

from sabal.errors import Interrupted
from sabal.files import write_bytes
from sabal.progress import log
from sabal.signals import Requests
from sabal.study.folders import RunFolder
from sabal.training.session import Session


class Checkpoints:
    def __init__(self, run: RunFolder, requests: Requests, every_seconds: float) -> None:
        self._run = run
        self._requests = requests
        self._every_seconds = every_seconds
        self._due = time.monotonic() + every_seconds

    def resume(self, session: Session) -> None:
        for partial in self._run.checkpoints.glob(".partial-*"):
            partial.unlink()
        for path in self._run.saved_checkpoints():
            if _is_whole(content := path.read_bytes()):
                session.load_state_dict(torch.load(io.BytesIO(content), map_location="cpu", weights_only=True))
                log.info(f"resuming at step {session.history.steps:,} of {session.total_steps:,}")
                return
            log.warning(f"{path} is damaged; going back to what came before it")
            path.unlink()

    def save_if_due(self, session: Session) -> None:
        requests = self._requests
        if not (requests.save or requests.stop or time.monotonic() >= self._due):
            return
        requests.save = False
        session.history.check_finite(session.history.running.scores().loss)
        # Through memory, because torch reports a full disk as an obscure error of its own.
        buffer = io.BytesIO()
        torch.save(session.state_dict(), buffer)
        write_bytes(self._run.checkpoints / f"step-{session.history.steps:012}.pt", buffer.getvalue())
        for old in self._run.saved_checkpoints()[2:]:
            old.unlink()
        self._due = time.monotonic() + self._every_seconds
        if requests.stop:
            raise Interrupted

    def remove(self) -> None:
        shutil.rmtree(self._run.checkpoints, ignore_errors=True)


def _is_whole(content: bytes) -> bool:
    """torch writes a checksum for each tensor, but does not verify it when loading."""
    try:
        return zipfile.ZipFile(io.BytesIO(content)).testzip() is None
    except (zipfile.BadZipFile, EOFError, ValueError, NotImplementedError):
        return False
