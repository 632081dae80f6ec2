"""Downloading a dataset. The unpacked parts of a built-in one are each kept only once their hash is right."""

import gzip
import hashlib
import lzma
import shutil
import tarfile
import zipfile
import zlib
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO

from sabal.config.catalogue import CATALOGUE, Part
from sabal.data.sources.archives import MOST_UNPACKED_BYTES
from sabal.data.sources.built_in import is_intact
from sabal.data.sources.fetch import WrongContent, fetch
from sabal.files import write_bytes
from sabal.progress import log
from sabal.scratch import replacing_large


def download_archive(url: str, file: Path) -> None:
    def keep(copy: Path) -> None:
        try:
            if not zipfile.is_zipfile(copy):
                with tarfile.open(copy) as archive:
                    archive.getmembers()
        except (tarfile.TarError, OSError, zlib.error, lzma.LZMAError, EOFError):
            raise WrongContent("cut short, or not a zip, tar or .npz file") from None
        with replacing_large(file) as kept:
            shutil.copyfile(copy, kept)

    fetch([url], file.parent, keep, MOST_UNPACKED_BYTES, "To supply it by hand, give its path as the source.")


def download_built_in(source: str, hosts: list[str], folder: Path) -> None:
    for name, parts in CATALOGUE[source].files.items():
        if all(is_intact(folder, part) for part in parts):
            continue
        log.info(f"{source}: fetching {name}")
        fetch(
            [f"{host}/{name}" for host in hosts],
            scratch=folder,
            accept=partial(_unpack, is_tar=name.endswith(".tar.gz"), parts=parts, folder=folder),
            most_bytes=2 * sum(part.size for part in parts) + (1 << 20),
            by_hand=f"To supply it by hand, save it as FOLDER/{source}/{name} and put mirror: FOLDER in the config.",
        )


def _unpack(packed: Path, is_tar: bool, parts: tuple[Part, ...], folder: Path) -> None:
    missing = {part.name: part for part in parts}
    try:
        if is_tar:
            with tarfile.open(packed) as archive:
                for member in archive:
                    name = PurePosixPath(member.name).name
                    if name in missing and member.isfile() and (content := archive.extractfile(member)):
                        _keep(content, missing.pop(name), folder)
        else:
            with gzip.open(packed) as stream:
                _keep(stream, missing.popitem()[1], folder)
    except (gzip.BadGzipFile, tarfile.TarError, zlib.error, EOFError):
        raise WrongContent("cut short, or not a gzip file") from None
    if missing:
        raise WrongContent(f"it holds no {next(iter(missing))}")


def _keep(stream: IO[bytes] | gzip.GzipFile, part: Part, folder: Path) -> None:
    content = stream.read(part.size + 1)
    if hashlib.sha256(content).hexdigest() != part.sha256:
        raise WrongContent(f"{part.name} differs from the original")
    write_bytes(folder / part.name, content)
