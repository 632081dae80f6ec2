"""What the stages' scripts share: a job is a file that lists tasks, and one task's error stops no other."""

import argparse
import errno
import logging
import os
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

from sabal.errors import Interrupted, SabalError
from sabal.files import read_json, write_text
from sabal.progress import log, logging_to

Task = dict[str, Any]
EXIT_INTERRUPTED = 75  # EX_TEMPFAIL
_TRIES_WITHOUT_PROGRESS = 2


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
    parser.add_argument("--log", type=Path, default=Path(os.devnull), help="also write the log to this file")
    parser.add_argument("--attempts", type=Path, help="counts starts, to give up a task that keeps dying")
    arguments = parser.parse_args()
    threads = max(1, min(arguments.threads, available_cores()))
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    log.propagate = False

    with logging_to(arguments.log):
        for task in read_json(arguments.job)["tasks"]:
            if arguments.attempts and _is_settled(arguments.attempts, task):
                continue
            error_file = Path(task["error"])
            try:
                if arguments.attempts:
                    _count_attempt(arguments.attempts, task, progress_of(task))
                error_file.unlink(missing_ok=True)
                perform(task, threads)
            except (Interrupted, KeyboardInterrupt):
                log.info(f"{task['name']}: interrupted")
                sys.exit(EXIT_INTERRUPTED)
            except Exception as error:
                cause = _explain(error)
                log.error(f"{task['name']} failed: {cause}")
                write_text(error_file, cause)
            if arguments.attempts:
                _note(arguments.attempts, f"{task['error']} settled")


def _note(attempts: Path, line: str) -> None:
    with attempts.open("a") as file:
        print(line, file=file)


def _noted(attempts: Path) -> list[str]:
    return attempts.read_text().splitlines() if attempts.exists() else []


def _is_settled(attempts: Path, task: Task) -> bool:
    """Whether an earlier allocation of this job finished the task or recorded its error."""
    return f"{task['error']} settled" in _noted(attempts)


def _count_attempt(attempts: Path, task: Task, progress: object) -> None:
    line = f"{task['error']} started at {progress}"
    if _noted(attempts).count(line) >= _TRIES_WITHOUT_PROGRESS:
        raise SabalError(
            "its job died twice without saving any progress, which usually means that memory ran out. "
            "Lower batch_size or the image size, or on a cluster raise mem_mb or runtime in the profile."
        )
    _note(attempts, line)


def _explain(error: Exception) -> str:
    if isinstance(error, SabalError):
        return str(error)
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return f"the disk is full ({error}). Free some space and run again; finished work is kept."
    return f"{type(error).__name__}: {error}\n\n{''.join(traceback.format_exception(error))}"
