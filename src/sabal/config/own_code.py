"""A user's own model or loss, named as file.py:Class, with the files in its folder that it imports."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath

from sabal.errors import SabalError
from sabal.files import key_of, read_source


@dataclass(frozen=True)
class OwnCode:
    reference: str  # without the file's folder, which is no part of a result's key
    files: dict[str, bytes]

    @classmethod
    def read(cls, file: Path, name: str) -> "OwnCode":
        if not file.is_file():
            raise SabalError(f"there is no file {file}")
        found: dict[str, bytes] = {}
        waiting = [file.name]
        while waiting:
            relative = waiting.pop()
            if relative not in found and (file.parent / relative).is_file():
                found[relative] = read_source(file.parent / relative)
                for module in imported_modules(relative, found[relative]):
                    waiting.append(f"{module}.py")
                    waiting += [str(package / "__init__.py") for package in (module, *module.parents[:-1])]
        return cls(f"{file.name}:{name}", found)

    @cached_property
    def key(self) -> str:
        return key_of({name: key_of(content) for name, content in self.files.items()})


def imported_modules(name: str, source: bytes) -> Iterator[PurePosixPath]:
    """What the file `name` may import, as paths without their suffix."""
    try:
        tree = ast.parse(source, name)
    except SyntaxError as error:
        raise SabalError(f"{name}:{error.lineno}: {error.msg}") from None
    folders = PurePosixPath(name).parents
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (PurePosixPath(*alias.name.split(".")) for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.level <= len(folders):
            package = PurePosixPath(folders[node.level - 1] if node.level else "", *(node.module or "").split("."))
            yield from (package, *(package / alias.name for alias in node.names))
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith(("import_module", "__import__")):
            named = [each.value for each in node.args[:1] if isinstance(each, ast.Constant)]
            yield from (PurePosixPath(*str(each).split(".")) for each in named)
