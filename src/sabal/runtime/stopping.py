"""Ending the controller, and the jobs on its own machine, when it is told to."""

import signal
import threading
import time
from collections.abc import Collection
from contextlib import suppress
from types import FrameType

import psutil
from snakemake.scheduling.job_scheduler import JobScheduler

from sabal.progress import say

told = threading.Event()  # once this is set, further signals are ignored


def stop_on_signals(jobs_are_children: bool) -> None:
    """SIGTERM and a dropped connection act as Ctrl-C does.

    Snakemake's own handler waits for a lock that planning holds, and then for every job to finish.
    """

    def stop(_number: int, _frame: FrameType | None) -> None:
        if not told.is_set():
            told.set()
            if jobs_are_children:
                threading.Thread(target=_keep_stopping_children, daemon=True).start()
            raise KeyboardInterrupt

    JobScheduler.exit_gracefully = staticmethod(stop)  # which the scheduler installs when it starts
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, stop)


def end_study(why: str) -> None:
    """From any thread."""
    if not told.is_set():
        say(why)
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)


def stop_children(but: Collection[psutil.Process] = ()) -> set[psutil.Process]:
    children = set(psutil.Process().children(recursive=True))
    for child in children.difference(but):
        with suppress(psutil.Error):
            child.terminate()
    return children


def _keep_stopping_children() -> None:
    """Also a job that was being started as the signal came, and so missed it."""
    stopped: set[psutil.Process] = set()
    while True:
        time.sleep(0.2)
        stopped |= stop_children(but=stopped)
