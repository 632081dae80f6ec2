"""Keeping two processes out of one folder. The system frees a lock when its holder dies."""

import os
import socket
from contextlib import AbstractContextManager
from pathlib import Path

from filelock import FileLock, Timeout

Held = AbstractContextManager[object]


class Busy(Exception):
    """Another process holds the lock. The message says which."""


def acquire(path: Path, wait_seconds: float = 0) -> Held:
    """The lock is held until the end of a `with` block on the result, or of the process."""
    note = path.with_name(f"{path.name}.holder")
    try:
        held = FileLock(path, thread_local=False).acquire(wait_seconds, poll_interval=0.25)
    except Timeout:
        raise Busy(note.read_text() if note.exists() else "another process") from None
    job = os.environ.get("SLURM_JOB_ID")
    note.write_text(f"{f'Slurm job {job}' if job else f'process {os.getpid()}'} on {socket.gethostname()}")
    return held
