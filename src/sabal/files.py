"""Writing files so that a reader finds the whole of one or nothing, and naming content by its hash."""

import csv
import hashlib
import json
import os
import re
import secrets
import shutil
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

from sabal.errors import SabalError

# A spreadsheet runs a cell that starts like this. A plain negative number is harmless.
FORMULA = re.compile(r"^(?!-\d+(\.\d+)?(?![\s\S]))\s*[=+\-@]")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a temporary path, which takes the place of `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".partial-{secrets.token_hex(4)}-{path.name}")
    try:
        yield partial
        sync(partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def sync(file: Path) -> None:
    with file.open("rb") as written:
        os.fsync(written.fileno())


def write_bytes(path: Path, content: bytes) -> None:
    with replacing(path) as partial:
        partial.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode(errors="backslashreplace"))


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, default=_plain))


def _plain(value: Any) -> Any:
    """A path, a record or a part of the config, as JSON can hold it."""
    if is_dataclass(value):
        own = {field.name: getattr(value, field.name) for field in fields(value)}
        return {
            name: {str(k): v for k, v in each.items()} if type(each) is dict else each for name, each in own.items()
        }
    return os.fspath(value) if isinstance(value, Path) else value.model_dump()


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def require_space(folder: Path, size: int, purpose: str) -> None:
    free = shutil.disk_usage(folder).free
    if size > free:
        raise SabalError(
            f"{purpose} needs {size / 1e9:,.2f} GB, and the cache's disk has {free / 1e9:,.2f} GB free. "
            "Free some space, or move the cache with cache: in the config"
        )


def wait_for(visible: Callable[[], object], seconds: float = 65) -> None:
    """A network file system can go on denying, for a minute, a file that another node has just made."""
    deadline = time.monotonic() + seconds
    while not visible() and time.monotonic() < deadline:
        time.sleep(1)


def as_cell(value: Any) -> Any:
    """Puts an apostrophe before text that a spreadsheet would take for a formula."""
    return f"'{value}" if isinstance(value, str) and FORMULA.match(value) else value


def from_cell(cell: str) -> str:
    return cell.lstrip("'") if cell.startswith("'") and FORMULA.match(cell.lstrip("'")) else cell


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    with (
        replacing(path) as partial,
        partial.open("w", newline="", encoding="utf-8", errors="backslashreplace") as table,
    ):
        writer = csv.writer(table)
        writer.writerow(map(as_cell, header))
        writer.writerows(map(as_cell, row) for row in rows)


def read_source(path: Path) -> bytes:
    """With Unix line ends, so that a copy made on another system has the same key."""
    return path.read_bytes().replace(b"\r\n", b"\n")


def read_sources(folder: Path) -> dict[str, str]:
    """The Python files in a folder and below it."""
    files = sorted(folder.rglob("*.py"))
    return {file.relative_to(folder).as_posix(): file.read_text("utf-8", "surrogateescape") for file in files}


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def key_of(value: Any) -> str:
    """A short name for bytes, or for anything that `write_json` takes."""
    content = value if isinstance(value, bytes) else json.dumps(value, sort_keys=True, default=_plain).encode()
    return hashlib.sha256(content).hexdigest()[:16]
