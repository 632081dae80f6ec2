"""A user's own model or loss, named as file.py:Class, with the local files that it imports."""

from dataclasses import dataclass
from pathlib import Path

from sabal.errors import SabalError
from sabal.files import key_of
from sabal.planning.code import freeze, imported_files, read_source


@dataclass(frozen=True)
class OwnCode:
    reference: str  # without the file's folder, which is no part of a result's key
    files: dict[str, bytes]

    @classmethod
    def read(cls, file: Path, name: str) -> "OwnCode":
        def source(relative: str) -> bytes | None:
            return read_source(file.parent / relative) if (file.parent / relative).is_file() else None

        if not file.is_file():
            raise SabalError(f"there is no file {file}")
        return cls(f"{file.name}:{name}", imported_files(file.name, "", source))

    def hashes(self) -> dict[str, str]:
        return {name: key_of(content) for name, content in sorted(self.files.items())}

    @property
    def key(self) -> str:
        return key_of(self.hashes())

    def snapshot(self, parent: Path) -> Path:
        return freeze(self.files, parent / self.key)
