"""Room for large unfinished files, which a later process removes if this one is killed."""

import os
import secrets
import shutil
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sabal.files import key_of, sync
from sabal.locks import acquire, holder_of, remove_lock

_PREFIX = ".partial-"
_IDLE_SECONDS = 6 * 3600  # for another machine's folder, since a lock may not reach across nodes


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    parent.mkdir(parents=True, exist_ok=True)
    for folder in abandoned(parent):
        remove(folder)
    folder = parent / f"{_own_prefix()}{secrets.token_hex(4)}"
    try:
        with acquire(_lock_of(folder)):
            folder.mkdir()
            yield folder
    finally:
        remove(folder)


@contextmanager
def replacing_large(path: Path) -> Iterator[Path]:
    """Like `files.replacing`, for a file that would be worth removing after a kill."""
    with scratch_folder(path.parent) as folder:
        yield folder / path.name
        sync(folder / path.name)
        (folder / path.name).replace(path)


def abandoned(parent: Path) -> list[Path]:
    found = []
    for folder in parent.glob(f"{_PREFIX}*/"):
        with suppress(OSError):  # it has just gone, or is another user's
            last_write = max(path.lstat().st_mtime for path in (folder, *folder.rglob("*")))
            can_be_judged = folder.name.startswith(_own_prefix()) or time.time() - last_write > _IDLE_SECONDS
            if can_be_judged and not holder_of(_lock_of(folder)):
                found.append(folder)
    return found


def remove(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)  # on NFS, a file that is still mapped cannot go yet
    remove_lock(_lock_of(folder))


def _own_prefix() -> str:
    return f"{_PREFIX}{key_of([socket.gethostname(), os.getuid()])[:8]}-"


def _lock_of(folder: Path) -> Path:
    return folder.with_name(f".lock-of{folder.name}")
