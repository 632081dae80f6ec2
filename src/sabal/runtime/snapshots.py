"""Copies of code for jobs to run, so that edits made while they queue do not reach them."""

from collections.abc import Mapping
from pathlib import Path

from sabal.files import replacing
from sabal.records.folders import CODE


def snapshot(key: str, files: Mapping[str, bytes]) -> Path:
    """Also mends a copy that has lost or changed a file."""
    for name, content in files.items():
        file = CODE / key / name
        if not file.exists():  # so no job is reading it, and if this is cut short the next call mends it
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)
        elif file.read_bytes() != content:
            with replacing(file) as partial:
                partial.write_bytes(content)
    return CODE / key
