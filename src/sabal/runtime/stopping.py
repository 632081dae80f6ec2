"""Ending the controller, and the jobs on its own machine, when it is told to."""

import signal
import threading
import time
from contextlib import suppress
from types import FrameType

import psutil
from snakemake.scheduling.job_scheduler import JobScheduler


def stop_on_signals(jobs_are_children: bool) -> None:
    """SIGTERM and a dropped connection act as Ctrl-C does.

    Snakemake's own handler waits for a lock that planning holds, and then for every job to finish.
    """
    told = threading.Event()

    def stop(_number: int, _frame: FrameType | None) -> None:
        if not told.is_set():
            told.set()
            raise KeyboardInterrupt

    JobScheduler.exit_gracefully = staticmethod(stop)  # which the scheduler installs when it starts
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, stop)
    if jobs_are_children:
        threading.Thread(target=_stop_children, args=(told,), daemon=True).start()


def _stop_children(told: threading.Event) -> None:
    """Also a job that was being started as the signal came, and so missed it."""
    told.wait()
    stopped: set[psutil.Process] = set()
    while True:
        time.sleep(0.2)
        for child in set(psutil.Process().children(recursive=True)) - stopped:
            stopped.add(child)
            with suppress(psutil.Error):
                child.terminate()
