"""Keeping two processes out of one folder. The system frees a lock when its holder dies."""

import errno
import os
import socket
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from sabal.files import read_json, write_json

Held = AbstractContextManager[object]
_NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)  # Lustre without flock, or NFS without its lock service
_JOB = os.environ.get("SLURM_JOB_ID")  # Snakemake's Slurm plugin deletes the variable


@dataclass(frozen=True)
class Holder:
    host: str
    process: int
    job: str | None

    def __str__(self) -> str:
        return f"{f'Slurm job {self.job}' if self.job else f'process {self.process}'} on {self.host}"

    def lives_here(self) -> bool:
        if self.host != socket.gethostname():
            return False
        with suppress(ProcessLookupError, PermissionError):
            os.kill(self.process, 0)
            return True
        return False


class Busy(Exception):
    """Another process holds the lock. The message says which."""


def acquire(path: Path, wait_seconds: float = 0, is_alive: Callable[[Holder], bool] = Holder.lives_here) -> Held:
    """Until the end of a `with` block on the result. Where there are no locks, `is_alive` judges the last holder."""
    deadline = time.monotonic() + wait_seconds
    while not (held := _try(path, is_alive)):
        if time.monotonic() >= deadline:
            raise Busy(_noted(path) or "another process")
        time.sleep(0.25)
    write_json(_note_of(path), Holder(socket.gethostname(), os.getpid(), _JOB))
    held.callback(_note_of(path).unlink, missing_ok=True)
    return held


def holder_of(path: Path, is_alive: Callable[[Holder], bool] = Holder.lives_here) -> Holder | None:
    if (noted := _noted(path)) and (held := _try(path, is_alive)):
        held.close()
        return None
    return noted


def remove_lock(path: Path) -> None:
    _note_of(path).unlink(missing_ok=True)
    path.unlink(missing_ok=True)


def _try(path: Path, is_alive: Callable[[Holder], bool]) -> ExitStack | None:
    held = ExitStack()
    try:
        held.enter_context(FileLock(path, timeout=0, thread_local=False, fallback_to_soft=False))
    except Timeout:
        return None
    except OSError as error:
        if error.errno not in _NO_LOCKS:
            raise
        if (holder := _noted(path)) and is_alive(holder):
            return None
    return held


def _noted(path: Path) -> Holder | None:
    with suppress(FileNotFoundError, ValueError, TypeError):
        return Holder(**read_json(_note_of(path)))
    return None


def _note_of(path: Path) -> Path:
    return path.with_name(f"{path.name}.holder")
