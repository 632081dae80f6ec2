"""What the stages' scripts share: a job is a file that lists tasks, and one task's error stops no other."""

import argparse
import errno
import logging
import os
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from sabal.attempts import Attempts
from sabal.errors import OWN_CODE_FOLDER, ConfigError, Interrupted, SabalError
from sabal.files import read_json, write_json, write_text
from sabal.progress import log, log_to_terminal, logging_to

Task = dict[str, Any]
EXIT_INTERRUPTED = 75  # EX_TEMPFAIL


def available_cores() -> int:
    """The cores that this process may use, which on a cluster are fewer than the node's."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_job(
    description: str | None,
    perform: Callable[[Task, int], None],
    progress_of: Callable[[Task], object] = lambda task: None,
) -> None:
    """The whole of a script: calls `perform(task, threads)` for each task of the job on the command line."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("job", type=Path, help="a job file from .sabal/jobs; run this in the study's folder")
    parser.add_argument("--threads", type=int, default=available_cores())
    parser.add_argument("--device", choices=["auto", "cpu", "cuda"], default="auto")
    parser.add_argument("--log", type=Path, default=os.devnull, help="also write the log to this file")
    parser.add_argument("--attempts", type=Path, default=os.devnull, help="counts starts, to give up what keeps dying")
    arguments = parser.parse_args()
    threads = max(1, min(arguments.threads, available_cores()))
    attempts = Attempts(arguments.attempts)
    log_to_terminal()
    logging.raiseExceptions = False  # a log that finds the disk full must not bury the message that says so

    with logging_to(arguments.log):
        for task in read_json(arguments.job)["tasks"]:
            if attempts.is_settled(task["name"]):
                continue
            error_file = Path(task["error"])
            try:
                attempts.start(task["name"], progress_of(task))
                error_file.unlink(missing_ok=True)
                perform(task | {"device": arguments.device}, threads)
            except (Interrupted, KeyboardInterrupt):
                log.info(f"{task['name']}: interrupted")
                sys.exit(EXIT_INTERRUPTED)
            except Exception as error:
                cause = explain(error)
                log.error(f"{task['name']} failed: {cause}")
                with suppress(OSError):
                    write_text(error_file, cause)
                    if isinstance(error, ConfigError):  # for the controller, which knows the config's lines
                        write_json(error_file.with_suffix(".place"), error.place)
            attempts.settle(task["name"])


def explain(error: Exception) -> str:
    if isinstance(error, SabalError):
        return str(error)
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return f"the disk is full ({error}). Free some space and run again; finished work is kept."
    if own := [frame for frame in traceback.extract_tb(error.__traceback__) if OWN_CODE_FOLDER in frame.filename]:
        lines = (f"  {Path(frame.filename).name}, line {frame.lineno}: {frame.line}" for frame in own)
        return "\n".join([f"{type(error).__name__}: {error}", *lines])
    return f"{type(error).__name__}: {error}\n\n{''.join(traceback.format_exception(error))}"
