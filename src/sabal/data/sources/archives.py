"""Zip and tar files. Their images are copied into one temporary file; no member's name ever becomes a path."""

import lzma
import posixpath
import re
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

from sabal.data.sources.folder_names import files_below, wrapping_folders
from sabal.data.sources.items import Location
from sabal.data.sources.listing import IMAGE_SUFFIXES, MOST_FILES, Listing, is_litter, suffix_of
from sabal.errors import SabalError
from sabal.files import require_space

MOST_UNPACKED_BYTES = 500 * 10**9
_MOST_HOPS = 8  # from link to link


class _Member(NamedTuple):
    name: str
    size: int
    is_folder: bool
    link: str | None  # the name of the member that it stands for
    open: Callable[[], IO[bytes] | None]


def unpack(archive: Path, spool: Path) -> tuple[dict[str, Location], Listing]:
    places: dict[str, Location] = {}
    links: dict[str, str] = {}
    listing = Listing()
    members = set()
    total = 0
    with reading(archive), spool.open("wb") as copy:
        for count, member in enumerate(_zip_members(archive, spool) if _is_zip(archive) else _tar_members(archive)):
            name = _inside(archive, member.name, member.name)
            check_size(archive, total := total + member.size, count)
            members.add(name)
            if name == "." or any(map(is_litter, name.split("/"))):
                continue
            if member.is_folder:
                listing.folders.append(name)
            elif member.link is not None:
                links[name] = _inside(archive, member.name, member.link)
            elif suffix_of(name) not in IMAGE_SUFFIXES:
                listing.other_suffixes[suffix_of(name)] += 1
            elif content := member.open():
                require_space(spool.parent, member.size, f"unpacking {archive.name}")
                places[name] = Location(str(spool), copy.tell(), member.size)
                shutil.copyfileobj(content, copy)
    dangling = _follow(links, places, members)
    # Names are those of the folder that was packed, whether or not the archive wraps it in more.
    wrapper = wrapping_folders(places)
    listing.folders = [name.removeprefix(wrapper) for name in listing.folders if name.startswith(wrapper)]
    listing.dangling = {name.removeprefix(wrapper): links[name] for name in dangling}
    return {name.removeprefix(wrapper): places[name] for name in sorted(places)}, listing


def _follow(links: dict[str, str], places: dict[str, Location], members: set[str]) -> list[str]:
    """Adds the images that links stand for, alone or in folders, and returns the links that lead to nothing."""
    stored = sorted(places) if links else []
    dangling = []
    for name, target in links.items():
        for _ in range(_MOST_HOPS):
            target = links.get(target, target)
        inside = files_below(target, stored)
        if target in places:
            places[name] = places[target]
        elif not inside and target not in members and target != ".":
            dangling.append(name)
        elif not name.startswith(f"{target}/"):  # a link back up
            places |= {name + file.removeprefix(target): places[file] for file in inside}
        if len(places) > MOST_FILES:
            raise SabalError(f"with its links it has more than {MOST_FILES:,} files, which is sabal's limit")
    return dangling


@contextmanager
def reading(archive: Path) -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, EOFError) as error:
        reason = str(error).partition("\n")[0].rstrip(":")
        raise SabalError(f"{archive.name} is damaged or cut short ({reason}); copy or download it again") from None
    except (UnicodeDecodeError, RuntimeError) as error:  # names not in UTF-8, a password, or a rare compression
        raise SabalError(f"{archive.name} cannot be read ({error}); unpack it, and give the folder as source") from None


def check_size(archive: Path, size: int, files: int) -> None:
    if size > MOST_UNPACKED_BYTES or files > MOST_FILES:
        raise SabalError(
            f"{archive.name} unpacks to more than {MOST_UNPACKED_BYTES // 10**9} GB or {MOST_FILES:,} files, "
            "which is sabal's limit for an archive"
        )


def _is_zip(archive: Path) -> bool:
    with archive.open("rb") as file:
        return file.read(2) == b"PK"


def _inside(archive: Path, member: str, path: str) -> str:
    normal = posixpath.normpath(path.replace("\\", "/"))
    if re.match(r"/|[A-Za-z]:/|\.\.(/|$)", normal):
        raise SabalError(f"{archive.name} is refused, because its member {member} leads outside it")
    return normal


def _zip_members(archive: Path, spool: Path) -> Iterator[_Member]:
    with zipfile.ZipFile(archive, metadata_encoding="utf-8") as opened:
        entries = opened.infolist()
        check_size(archive, sum(entry.file_size for entry in entries), len(entries))
        images = sum(entry.file_size for entry in entries if suffix_of(entry.filename) in IMAGE_SUFFIXES)
        require_space(spool.parent, images, f"unpacking {archive.name}")
        for entry in entries:
            yield _Member(entry.filename, entry.file_size, entry.is_dir(), None, partial(opened.open, entry))


def _tar_members(archive: Path) -> Iterator[_Member]:
    with tarfile.open(archive) as opened:
        for entry in opened:
            link = entry.linkname if entry.islnk() else None
            if entry.issym():
                link = posixpath.join(posixpath.dirname(entry.name), entry.linkname)
            yield _Member(entry.name, entry.size, entry.isdir(), link, partial(opened.extractfile, entry))
        # tarfile takes a missing header for the end, and would give a part of the images without a word.
        assert opened.fileobj
        opened.fileobj.seek(opened.offset)
        if opened.fileobj.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise tarfile.ReadError("it has no end")
