"""Records as JSON files."""

from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter

from sabal.files import read_json

Record = TypeVar("Record")


def read_record(kind: type[Record], path: Path) -> Record:
    """The counterpart of `files.write_json`, which takes any record."""
    return as_record(kind, read_json(path))


def as_record(kind: type[Record], values: object) -> Record:
    record: Record = _adapter(kind).validate_python(values)  # type: ignore[arg-type]
    return record


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)
