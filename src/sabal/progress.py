"""A bar on a terminal, and plain lines in a log."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

log = logging.getLogger("sabal")
_SECONDS_BETWEEN_LINES = 30


def log_to_terminal() -> None:
    log.handlers = [logging.StreamHandler()]
    log.handlers[0].setLevel(logging.INFO)
    log.setLevel(logging.DEBUG)
    log.propagate = False


def say(line: str) -> None:
    """For the controller, whose logger is Snakemake's. Its terminal may have gone."""
    with suppress(OSError):
        sys.stderr.write(f"{line}\n")
        sys.stderr.flush()


@contextmanager
def logging_to(path: Path, subject: str | None = None) -> Iterator[None]:
    """Appends the lines logged in the block to a file as well: all, or those that start with a subject."""
    path.parent.mkdir(parents=True, exist_ok=True)
    handler = logging.FileHandler(path, encoding="utf-8", errors="backslashreplace")
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    if subject:
        handler.addFilter(lambda record: record.getMessage().startswith((f"{subject}:", f"{subject} epoch")))
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)
        with suppress(OSError):  # a full disk
            handler.close()


@contextmanager
def progress(title: str, total: int | None, unit: str, done: int = 0) -> Iterator[Callable[[int], object]]:
    """Yields a function to call with each amount of work done."""
    if sys.stderr.isatty():
        from tqdm import tqdm

        with tqdm(desc=title, total=total, initial=done, unit=unit, unit_scale=unit == "B", leave=False) as bar:
            yield bar.update
        return
    last_line = time.monotonic()

    def advance(amount: int) -> None:
        nonlocal done, last_line
        done += amount
        if time.monotonic() - last_line >= _SECONDS_BETWEEN_LINES:
            last_line = time.monotonic()
            log.info(f"{title}: {done:,}{f' of {total:,}' if total else ''} {unit.strip()}")

    yield advance
