"""What the stages' scripts share: a job is a file that lists tasks, and one task's error stops no other."""

import argparse
import errno
import logging
import os
import re
import sys
import traceback
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from sabal.runtime.attempts import Attempts
from sabal.errors import OWN_CODE_FOLDER, ConfigError, Interrupted, NeedsNewProcess, SabalError
from sabal.files import read_json, write_json, write_text
from sabal.progress import log, log_to_terminal, logging_to

Task = dict[str, Any]
Perform = Callable[[Task, int], Iterator[None] | None]  # one that yields can take turns with other tasks
EXIT_INTERRUPTED = 75  # EX_TEMPFAIL


def available_cores() -> int:
    """The cores that this process may use, which on a cluster are fewer than the node's."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_job(
    description: str | None,
    perform: Perform,
    progress_of: Callable[[Task], object] = lambda _: None,
    arguments: list[str] | None = None,
) -> None:
    """The whole of a script: calls `perform(task, threads)` for each task of the job on the command line."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("job", type=Path, help="a job file from .sabal/jobs; run this in the study's folder")
    parser.add_argument("--threads", type=int, default=available_cores())
    parser.add_argument("--device", choices=["auto", "cpu", "cuda"], default="auto")
    parser.add_argument("--gpus", type=int, default=1, help="with more than one, a run has a process for each")
    parser.add_argument("--log", type=Path, default=os.devnull, help="also write the log to this file")
    parser.add_argument("--attempts", type=Path, default=os.devnull, help="counts starts, to give up what keeps dying")
    options = parser.parse_args(arguments)
    threads = max(1, min(options.threads, available_cores()))
    attempts = Attempts(options.attempts)
    log_to_terminal()
    logging.raiseExceptions = False  # a log that finds the disk full must not bury the message that says so

    def attempt(task: Task) -> Iterator[None]:
        error_file = Path(task["error"])
        try:
            attempts.start(task["name"], progress_of(task))
            error_file.unlink(missing_ok=True)
            yield from perform(task, threads) or ()
        except (Interrupted, KeyboardInterrupt):
            log.info(f"{task['name']}: interrupted")
            raise Interrupted from None
        except Exception as error:
            loses_card = "CUDA error" in str(error) and not isinstance(error, SabalError)
            # A card reports an error late, to whichever run calls it next. Alone, the run at fault will meet it again.
            if isinstance(error, NeedsNewProcess) or (loses_card and at_once > 1):
                attempts.part()
                sys.exit(EXIT_INTERRUPTED)
            cause = explain(error)
            log.error(f"{task['name']} failed: {cause}")
            with suppress(OSError):
                write_text(error_file, cause)
                if isinstance(error, ConfigError):  # for the controller, which knows the config's lines
                    write_json(error_file.with_suffix(".place"), error.place)
            if loses_card:
                attempts.settle(task["name"])
                sys.exit(EXIT_INTERRUPTED)  # the card is lost to this process; the other tasks get a new one
        attempts.settle(task["name"])

    job = read_json(options.job)
    tasks = [task for task in job["tasks"] if not attempts.is_settled(task["name"])]
    at_once = 1 if attempts.are_apart else min(job.get("at_once", 1), len(tasks))
    place = {"device": options.device, "ranks": max(1, options.gpus), "at_once": at_once}
    with logging_to(options.log):
        try:
            _take_turns((attempt(task | place) for task in tasks), at_once)
        except Interrupted:
            sys.exit(EXIT_INTERRUPTED)


def _take_turns(waiting: Iterator[Iterator[None]], at_once: int) -> None:
    """Once one is interrupted no other starts, and those under way get the turn in which they save."""
    under_way, interrupted = deque(islice(waiting, at_once)), False
    while under_way:
        try:
            next(under_way[0])
            under_way.rotate(-1)
        except (StopIteration, Interrupted) as end:
            under_way.popleft()
            interrupted |= isinstance(end, Interrupted)
            under_way.extend(islice(waiting, not interrupted))
    if interrupted:
        raise Interrupted


def finish(steps: Iterator[None]) -> None:
    """Does all of a task that could take turns."""
    deque(steps, maxlen=0)


def explain(error: Exception) -> str:
    if isinstance(error, SabalError):
        return str(error)
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return f"the disk is full ({error}). Free some space and run again; finished work is kept."
    if type(error).__name__ == "OutOfMemoryError" or re.search(r"CUDA error: out of memory|_ALLOC_FAILED", str(error)):
        return (
            "the GPU ran out of memory. Halve batch_size, lower the dataset's size or choose a smaller model; on a "
            "cluster, ask for a larger card with gpu_model, or for several with gpu, in the profile.\n"
            f"  {'. '.join(str(error).split('. ')[:3])}"
        )
    if own := [frame for frame in traceback.extract_tb(error.__traceback__) if OWN_CODE_FOLDER in frame.filename]:
        lines = (f"  {Path(frame.filename).name}, line {frame.lineno}: {frame.line}" for frame in own)
        return "\n".join([f"{type(error).__name__}: {error}", *lines])
    return f"{type(error).__name__}: {error}\n\n{''.join(traceback.format_exception(error))}"
