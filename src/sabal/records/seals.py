"""A seal is written last, and lists a result's files with their hashes. A result without a sound seal is made again.

Hashing every file at every start would take minutes, so one whose size and time are as sealed is trusted.
"""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from sabal.files import file_sha256, read_json, write_json


class Sealed(NamedTuple):
    name: str  # from the seal's folder, or absolute for a file of the user's
    size: int
    modified: int  # in nanoseconds
    sha256: str


@dataclass(frozen=True)
class Seal:
    files: list[Sealed]
    basis: str  # whatever else the result depends on

    @property
    def sha256(self) -> str:
        """Of the first file."""
        return self.files[0].sha256


def seal_of(file: Path) -> Path:
    return file.with_name(f"{file.name}.seal")


def write_seal(path: Path, files: Iterable[Path], basis: str = "", watched: Iterable[Path] = ()) -> Seal:
    """`watched` are files of the user's, a change in which also outdates the result."""
    names = {file: os.path.relpath(file, path.parent) for file in files} | {file: str(file) for file in watched}
    statuses = {file: file.stat() for file in names}
    sealed = [Sealed(names[file], at.st_size, at.st_mtime_ns, file_sha256(file)) for file, at in statuses.items()]
    write_json(path, seal := Seal(sealed, basis))
    return seal


def read_seal(path: Path) -> Seal | None:
    try:
        stored = read_json(path)
        return Seal([Sealed(*file) for file in stored["files"]], stored["basis"])
    except (FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError):
        return None


class Inspector:
    """Checks seals, and remembers the files that it had to hash."""

    def __init__(self) -> None:
        self._copied: dict[str, int] = {}

    def sound(self, path: Path, basis: str = "") -> Seal | None:
        seal = read_seal(path)
        if seal and seal.basis == basis and all(self._is_as_sealed(path.parent, file) for file in seal.files):
            return seal
        return None

    def restore_times(self) -> None:
        """A copy's files have new times. With the sealed ones back, they need not be hashed again."""
        for file, modified in self._copied.items():
            with suppress(OSError):  # another user's, in a cache that is shared
                os.utime(file, ns=(modified, modified))
        self._copied.clear()

    def _is_as_sealed(self, folder: Path, sealed: Sealed) -> bool:
        file = os.path.normpath(folder / sealed.name)
        try:
            status = Path(file).stat()
        except (FileNotFoundError, NotADirectoryError):
            return False
        if status.st_size != sealed.size:
            return False
        if status.st_mtime_ns in (sealed.modified, sealed.modified // 10**9 * 10**9):  # Lustre keeps whole seconds
            return True
        is_same = file_sha256(Path(file)) == sealed.sha256
        if is_same and not Path(sealed.name).is_absolute():
            self._copied[file] = sealed.modified
        return is_same


def intact(path: Path) -> Seal | None:
    """Sound, whatever its basis, which the planner has seen to."""
    seal = read_seal(path)
    return seal and sound(path, seal.basis)


def sound(path: Path, basis: str = "") -> Seal | None:
    return Inspector().sound(path, basis)
