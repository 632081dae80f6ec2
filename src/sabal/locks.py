"""Keeping two processes out of one folder. The system frees a lock when its holder dies."""

import fcntl
import os
import socket
import time
from pathlib import Path
from typing import TextIO


class Busy(Exception):
    """Another process holds the lock. The message says which."""


def acquire(path: Path, wait_seconds: float = 0) -> TextIO:
    """Returns an open file, which holds the lock until it is closed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    file = path.open("a+")
    deadline = time.monotonic() + wait_seconds
    while True:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if time.monotonic() >= deadline:
                file.close()
                raise Busy(path.read_text() or "another process") from None
            time.sleep(0.25)
        else:
            job = os.environ.get("SLURM_JOB_ID")
            holder = f"Slurm job {job}" if job else f"process {os.getpid()}"
            file.truncate(0)
            file.write(f"{holder} on {socket.gethostname()}")
            file.flush()
            return file
