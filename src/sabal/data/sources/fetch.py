"""Getting one file from the first of several places that has the right one."""

import logging
import shutil
import time
from collections.abc import Callable
from pathlib import Path

import requests
import urllib3

from sabal.errors import SabalError, without_secrets
from sabal.progress import log, progress
from sabal.scratch import scratch_folder

TIMEOUT_SECONDS = 30
WAITS = (1.0, 4.0)  # between the tries at one address

logging.getLogger("urllib3").setLevel(logging.ERROR)


class WrongContent(Exception):
    """The file arrived, but it is not what was asked for."""


def fetch(places: list[str], scratch: Path, accept: Callable[[Path], None], most_bytes: int, by_hand: str) -> None:
    """Calls `accept` with a local copy from each URL or path in turn, until it raises no `WrongContent`."""
    problems = []
    for place in places:
        waits = list(WAITS)
        while True:
            try:
                return _try(place, scratch, accept, most_bytes)
            except (requests.RequestException, urllib3.exceptions.HTTPError, WrongContent) as error:
                problem = without_secrets(f"{place}: {_in_words(error)}")
                log.warning(problem)
                if not waits or not _may_pass(place, error):
                    problems.append(problem)
                    break
                time.sleep(waits.pop(0))
    raise SabalError("\n  ".join(["no place had the file:", *problems]) + f"\n{by_hand}")


def _try(place: str, scratch: Path, accept: Callable[[Path], None], most_bytes: int) -> None:
    if "://" not in place:
        if not Path(place).is_file():
            raise WrongContent("no such file")
        return accept(Path(place))
    headers = {"Accept-Encoding": "identity", "User-Agent": "sabal"}
    with (
        requests.get(place, stream=True, timeout=TIMEOUT_SECONDS, headers=headers) as response,
        scratch_folder(scratch) as folder,
        (folder / "download").open("wb") as file,
    ):
        response.raise_for_status()
        size = response.raw.length_remaining
        most_bytes = min(most_bytes, shutil.disk_usage(scratch).free)
        with progress(without_secrets(place).rpartition("/")[2], size, "B") as advance:
            # Some servers label a .gz file as gzip-encoded; decoding that would unpack it.
            for block in response.raw.stream(1 << 18, decode_content=False):
                advance(file.write(block))
                if max(file.tell(), size or 0) > most_bytes:
                    raise WrongContent(f"larger than the {most_bytes:,} bytes that it may take here")
        file.flush()
        return accept(Path(file.name))


def _may_pass(place: str, error: Exception) -> bool:
    missing = isinstance(error, requests.HTTPError) and error.response.status_code in (401, 404, 410)
    return "://" in place and not missing


def _in_words(error: Exception) -> str:
    if isinstance(error, requests.HTTPError):
        return f"HTTP {error.response.status_code} {error.response.reason}"
    if isinstance(error, requests.Timeout | urllib3.exceptions.TimeoutError):
        return f"no answer for {TIMEOUT_SECONDS} s"
    if isinstance(error, requests.exceptions.SSLError):
        return "its certificate could not be verified"
    if isinstance(error, requests.ConnectionError | urllib3.exceptions.ProtocolError):
        return "the connection failed or was cut"
    return str(error)
