"""What the stages' scripts share: a job is a list of work, and an error in one piece stops no other."""

import argparse
import logging
import os
import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from sabal.errors import Interrupted, NeedsNewProcess, SabalError
from sabal.parallel import available_cores
from sabal.progress import log, log_to_terminal, logging_to
from sabal.records.storage import read_record
from sabal.records.work import Allotment, Failure, Job, Work
from sabal.runtime.attempts import Attempts
from sabal.signals import Requests, interrupt_once

Kind = TypeVar("Kind", bound=Work)
EXIT_INTERRUPTED = 75  # EX_TEMPFAIL


def run_job(
    description: str | None,
    kind: Any,
    perform: Callable[[Kind, Allotment], Iterator[None] | None],
    progress_of: Callable[[Kind], object] = lambda _: None,
    requests: Requests | None = None,
    arguments: list[str] | None = None,
) -> None:
    """The whole of a script: performs each piece of work, of type `kind`. One that yields can take turns."""
    options = _parser(description).parse_args(arguments)
    attempts = Attempts(options.attempts)
    log_to_terminal()
    logging.raiseExceptions = False  # a log that finds the disk full must not bury the message that says so
    if arguments is None and requests is None:
        interrupt_once()  # so that unfinished files are removed

    job: Job[Kind] = read_record(Job[kind], options.job.with_suffix(".work"))
    left = [work for work in job.work if not attempts.is_settled(work.key)]
    at_once = 1 if attempts.are_apart else min(job.at_once, len(left))
    threads = max(1, min(options.threads, available_cores()))
    allotment = Allotment(threads, options.device, max(1, options.gpus), at_once)

    def attempt(work: Kind) -> Iterator[None]:
        try:
            attempts.start(work.key, progress_of(work))
            Failure.forget(work.error)
            yield from perform(work, allotment) or ()
        except (Interrupted, KeyboardInterrupt):
            log.info(f"{work.name}: interrupted")
            raise Interrupted from None
        except Exception as error:
            if _has_lost_its_libraries():
                raise Interrupted from None
            loses_card = "CUDA error" in str(error) and not isinstance(error, SabalError)
            # A card reports an error late, to whichever run calls it next. Alone, the run at fault will meet it again.
            if isinstance(error, NeedsNewProcess) or (loses_card and at_once > 1):
                attempts.part()
                sys.exit(EXIT_INTERRUPTED)
            failure = Failure.of(error)
            log.error(f"{work.name} failed: {failure.cause}")
            with suppress(OSError):
                failure.write(work.error)
            if loses_card:  # the rest of the work gets a new process
                attempts.settle(work.key)
                sys.exit(EXIT_INTERRUPTED)
        attempts.settle(work.key)

    with logging_to(options.log):
        try:
            _take_turns(map(attempt, left), at_once)
        except (Interrupted, KeyboardInterrupt):
            if requests is None or requests.stop or _has_lost_its_libraries():  # or else one of its ranks has died
                attempts.stop(is_out_of_time=bool(requests and requests.is_out_of_time))
            sys.exit(EXIT_INTERRUPTED)


def _has_lost_its_libraries() -> bool:
    """The signal that ends a job also ends the process that serves its image. What fails then is no one's fault."""
    try:
        os.statvfs(sys.prefix)  # which no cache answers
    except OSError:
        return True
    return False


def _parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("job", type=Path, help="a job file from .sabal/jobs; run this in the study's folder")
    parser.add_argument("--threads", type=int, default=available_cores())
    parser.add_argument("--device", choices=["auto", "cpu", "cuda"], default="auto")
    parser.add_argument("--gpus", type=int, default=1, help="with more than one, a run has a process for each")
    parser.add_argument("--log", type=Path, default=os.devnull, help="also write the log to this file")
    parser.add_argument("--attempts", type=Path, default=os.devnull, help="counts starts, to give up what keeps dying")
    return parser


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
            if not interrupted:
                under_way.extend(islice(waiting, 1))
    if interrupted:
        raise Interrupted
