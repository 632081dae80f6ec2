"""Listing a folder of images, in an order that does not depend on the file system."""

import errno
import os
import stat
import time
from array import array
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from sabal.errors import InputChanged, SabalError
from sabal.files import key_of

IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".tif", ".tiff", ".bmp", ".webp", ".gif"}
    | {".pgm", ".ppm", ".pbm", ".pnm", ".heic", ".heif", ".hif", ".avif", ".jp2", ".npy", ".dcm", ".dicom"}
)
MOST_FILES = 5_000_000
_LITTER = frozenset({"__macosx", "__pycache__", "@eadir", "$recycle.bin", "system volume information", "thumbs.db"})

_COARSEST_TIME = 2  # seconds, on FAT; Lustre keeps whole ones


class Stamp(NamedTuple):
    """Changes whenever a file does, even if a copy put its size and time of modification back."""

    size: int = 0
    modified: int = 0
    changed: int = 0
    inode: int = 0  # only where times are whole seconds, so that files copied together would look alike


NO_FILE = Stamp()  # a broken link or a pipe, which will be named when it cannot be read


def is_litter(name: str) -> bool:
    """What systems and editors leave in folders."""
    return name.startswith(".") or name.lower() in _LITTER


def suffix_of(name: str) -> str:
    stem, dot, suffix = name.rpartition("/")[2].rpartition(".")
    return dot + suffix.lower() if stem else ""


def stamp(file: Path | os.DirEntry[str]) -> Stamp:
    try:
        status = file.stat()
    except OSError:
        return NO_FILE
    inode = 0 if status.st_ctime_ns % 10**9 else status.st_ino
    return (
        Stamp(status.st_size, status.st_mtime_ns, status.st_ctime_ns, inode)
        if stat.S_ISREG(status.st_mode)
        else NO_FILE
    )


def state_of(stamps: Mapping[str, Stamp]) -> str:
    """For a job to compare with its plan. Without inodes, which some file systems number anew on each machine."""
    numbers = array("q", [number for each in stamps.values() for number in each[:3]])
    return key_of("\0".join(stamps).encode(errors="backslashreplace") + numbers.tobytes())


def not_as_planned(subject: str, now: Iterable[Stamp]) -> SabalError:
    """The study goes on with files that have changed. For files that have gone, a drive may be worth waiting for."""
    if NO_FILE in now:
        return SabalError(f"{subject} went away after the study was planned, and nothing was stored; run again")
    return InputChanged(f"{subject} changed after the study was planned, and nothing was stored")


def wait_until_edits_show(stamps: Iterable[Stamp]) -> None:
    """Where times are whole seconds, a file edited again within the same one would keep its stamp."""
    newest = max((each.changed for each in stamps if each.inode), default=0) / 10**9
    time.sleep(min(_COARSEST_TIME, max(0, newest + _COARSEST_TIME - time.time())))


@dataclass
class Listing:
    images: dict[str, Stamp] = field(default_factory=dict)  # by path below the root, with forward slashes
    folders: list[str] = field(default_factory=list)
    other_suffixes: Counter[str] = field(default_factory=Counter)
    links: list[Path] = field(default_factory=list)
    dangling: dict[str, str] = field(default_factory=dict)  # links to what is not there, with their targets

    def to_label(self) -> dict[str, Stamp]:
        """The images, and links that may have led to a folder of them, so that those get a row with their fault."""
        return self.images | {name: NO_FILE for name in sorted(self.dangling) if not suffix_of(name)}


def list_folder(root: Path, stamped: bool = False) -> Listing:
    """Only what decides whether work is cached needs the stamps, which take a call to the system each."""
    listing = Listing()
    real = root.resolve()
    waiting = [(str(root), "", frozenset(map(_identity, (real, *real.parents))))]
    seen = 0
    while waiting:
        folder, prefix, above = waiting.pop()
        try:
            with os.scandir(folder) as scan:
                entries = [entry for entry in scan if not is_litter(entry.name)]
        except OSError as error:
            raise SabalError(f"{folder} cannot be read: {error.strerror}") from None
        if (seen := seen + len(entries)) > MOST_FILES:
            raise SabalError(f"{root} holds more than {MOST_FILES:,} files, which is sabal's limit")
        for entry in entries:
            name = prefix + entry.name
            is_link = entry.is_symlink()
            if is_link and _dangles(entry):
                listing.dangling[name] = str(Path(entry.path).readlink())
            if _leads_to_folder(entry) if is_link else entry.is_dir():
                if (identity := _identity(Path(entry.path))) in above:
                    continue  # a link back up
                listing.folders.append(name)
                waiting.append((entry.path, f"{name}/", above | {identity}))
            elif (suffix := suffix_of(entry.name)) in IMAGE_SUFFIXES:
                listing.images[name] = stamp(entry) if stamped else NO_FILE
            else:
                listing.other_suffixes[suffix] += 1
                continue
            if is_link:
                listing.links.append(Path(entry.path))
    listing.images = dict(sorted(listing.images.items()))
    listing.folders.sort()
    return listing


@dataclass(frozen=True)
class SourceSurvey:
    """Of a user's folder or archive, and their tables of labels."""

    listing: Listing | None  # of a folder
    stamps: list[Stamp]
    state: str

    @property
    def key(self) -> str:
        return key_of([self.state, [each.inode for each in self.stamps if each.inode]])


def survey_source(source: Path | None, tables: tuple[Path, ...]) -> SourceSurvey:
    stamps = {f"/table {number}": stamp(table) for number, table in enumerate(tables)}
    if source and source.is_dir():
        listing = list_folder(source, stamped=True)
        stamps |= listing.images
        state = key_of([state_of(stamps), listing.folders, listing.other_suffixes, listing.dangling])
        return SourceSurvey(listing, list(stamps.values()), state)
    stamps |= {"/source": stamp(source)} if source else {}
    return SourceSurvey(None, list(stamps.values()), state_of(stamps))


def survey_as_planned(source: Path | None, tables: tuple[Path, ...], state: str) -> SourceSurvey:
    """For a job, before and after it reads the files."""
    survey = survey_source(source, tables)
    if survey.state != state:
        raise not_as_planned("its files", survey.stamps)
    return survey


def _leads_to_folder(link: os.DirEntry[str]) -> bool:
    try:
        return link.is_dir()
    except OSError:
        return False


def _dangles(link: os.DirEntry[str]) -> bool:
    try:
        link.stat()
    except OSError as error:
        return error.errno != errno.ELOOP  # a link to itself hides nothing
    return False


def _identity(folder: Path) -> tuple[int, int]:
    status = folder.stat()
    return status.st_dev, status.st_ino
