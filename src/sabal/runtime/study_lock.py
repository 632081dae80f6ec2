"""One controller for a study at a time."""

import socket
from contextlib import suppress

from sabal.errors import SabalError
from sabal.locks import Busy, Held, Holder, acquire, holder_of
from sabal.project import STATE
from sabal.runtime.slurm import my_jobs

_LOCK = STATE / "controller.lock"


def lock_study() -> Held:
    try:
        return acquire(_LOCK, 0.3, _is_alive)  # `sabal status` takes it for a moment
    except Busy as holder:
        raise SabalError(f"This study is already being run by {holder}. Wait for it, or stop it.") from None


def study_holder() -> Holder | None:
    return holder_of(_LOCK, _is_alive)


def _is_alive(holder: Holder) -> bool:
    """Of a controller on another login node nothing can be known, and one that was killed must not block for ever."""
    if holder.job and holder.host != socket.gethostname():
        with suppress(SabalError):
            return any((job.id, job.state) == (holder.job, "RUNNING") for job in my_jobs())
    return holder.lives_here()
