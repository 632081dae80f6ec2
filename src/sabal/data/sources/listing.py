"""Listing a folder of images, in an order that does not depend on the file system."""

import os
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from sabal.errors import ConfigError, SabalError

IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".tif", ".tiff", ".bmp", ".webp", ".gif"}
    | {".pgm", ".ppm", ".pbm", ".pnm", ".heic", ".heif", ".hif", ".avif", ".jp2"}
)
ARCHIVE_SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
MOST_FILES = 5_000_000
_LITTER = frozenset({"__macosx", "__pycache__", "@eadir", "$recycle.bin", "system volume information", "thumbs.db"})

Stamp = tuple[int, int, int]


def is_litter(name: str) -> bool:
    """What systems and editors leave in folders."""
    return name.startswith(".") or name.lower() in _LITTER


def suffix_of(name: str) -> str:
    stem, dot, suffix = name.rpartition("/")[2].rpartition(".")
    return dot + suffix.lower() if stem else ""


def check_source_file(file: Path) -> None:
    if not file.name.lower().endswith((*ARCHIVE_SUFFIXES, ".npz")):
        raise ConfigError("source", message="expected a folder of images, or a zip, tar or .npz file")


def stamp(file: Path | os.DirEntry[str]) -> Stamp:
    """Changes whenever the file does, even if a copy put its size and time of modification back."""
    try:
        status = file.stat()
    except OSError:  # a broken link, which will be named when it cannot be read
        return 0, 0, 0
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


@dataclass
class Listing:
    images: dict[str, Stamp] = field(default_factory=dict)  # by path below the root, with forward slashes
    folders: list[str] = field(default_factory=list)
    other_suffixes: Counter[str] = field(default_factory=Counter)
    links: list[Path] = field(default_factory=list)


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
            if Path(entry.path).is_dir() if is_link else entry.is_dir():
                if (identity := _identity(Path(entry.path))) in above:
                    continue  # a link back up
                listing.folders.append(name)
                waiting.append((entry.path, f"{name}/", above | {identity}))
            elif (suffix := suffix_of(entry.name)) in IMAGE_SUFFIXES:
                listing.images[name] = stamp(entry) if stamped else (0, 0, 0)
            else:
                listing.other_suffixes[suffix] += 1
                continue
            if is_link:
                listing.links.append(Path(entry.path))
    listing.images = dict(sorted(listing.images.items()))
    listing.folders.sort()
    return listing


def _identity(folder: Path) -> tuple[int, int]:
    status = folder.stat()
    return status.st_dev, status.st_ino
