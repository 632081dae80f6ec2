"""Publishing a report's figures, tables and methods. It imports little, since every rerun waits for it."""

import json
import zlib
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from sabal.files import read_json, write_json
from sabal.project import RESULTS

ARCHIVE = "exhibits.zip"  # in a report's folder
_NOTE = RESULTS / ".exhibits.json"


@dataclass(frozen=True)
class _Published:
    source: str = ""  # the archive, and when it was made
    checksums: dict[str, int] = field(default_factory=dict)  # by the file's path below results/


def publish_exhibits(archive: Path, is_partial: bool) -> None:
    """Replaces those of the report before, all of them unless this one `is_partial`.

    A file that the user has changed is kept under another name.
    """
    source, before = f"{archive} {archive.stat().st_mtime_ns}", _Published()
    with suppress(FileNotFoundError, json.JSONDecodeError):
        before = _Published(**read_json(_NOTE))
    folders = {name.partition("/")[0] for name in before.checksums}
    present = {f"{folder}/{file.name}" for folder in folders for file in (RESULTS / folder).glob("*")}
    if before.source == source and present.issuperset(before.checksums):
        return
    from zipfile import ZipFile

    with ZipFile(archive) as packed:
        checksums = {entry.filename: entry.CRC for entry in packed.infolist()}
        kept = {name: each for name, each in before.checksums.items() if is_partial and name in present}
        for name in checksums if is_partial else {**before.checksums, **checksums}:
            file = RESULTS / name
            found = zlib.crc32(file.read_bytes()) if file.exists() else None
            if found is not None and (found == checksums.get(name) or before.source == source):
                continue
            if found == before.checksums.get(name):
                file.unlink(missing_ok=True)
            elif found is not None:
                _set_aside(file)
            if name in checksums:
                packed.extract(name, RESULTS)
    write_json(_NOTE, _Published(source, kept | checksums))


def _set_aside(file: Path) -> None:
    names = (file.with_stem(f"{file.stem}.edited-{number}") for number in count(1))
    file.rename(next(name for name in names if not name.exists()))
