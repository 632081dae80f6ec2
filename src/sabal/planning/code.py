"""The code of a study: which files decide a stage's result, and the frozen copy that jobs run."""

import ast
import re
import secrets
import shutil
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path, PurePosixPath

from sabal.errors import SabalError
from sabal.files import key_of
from sabal.project import PACKAGE, PROJECT

LOCK = "envs/pipeline.txt"
DEFINITION = "containers/sabal.def"
_PARTS = (
    ("src/sabal/", PACKAGE, ("*.py", "*/*.py", "*/*/*.py", "report/page/*")),
    ("", PROJECT, ("scripts/*.py", LOCK, DEFINITION)),
)
_INTERFACE = "src/sabal/__init__.py"  # imports what users call, which no stage runs
_PINNED = ("torch", "torchvision", "timm")


class Code:
    """Every file is read once, so that a key and the copy it stands for cannot differ."""

    def __init__(self) -> None:
        self.files = {
            prefix + path.relative_to(root).as_posix(): read_source(path)
            for prefix, root, patterns in _PARTS
            for pattern in patterns
            for path in root.glob(pattern)
            if path.is_file()
        }
        self.key = key_of(self.hashes(self.files))

    def hashes(self, names: Iterable[str]) -> dict[str, str]:
        return {name: key_of(self.files[name]) for name in sorted(names)}

    def used_by(self, module: str) -> dict[str, str]:
        """The hashes of a module of sabal and of all that it imports from sabal."""
        files = {name: content for name, content in self.files.items() if name != _INTERFACE}
        return self.hashes(imported_files(f"src/{module.replace('.', '/')}.py", "src", files.get))

    def key_of(self, module: str) -> str:
        return key_of(self.used_by(module))

    def pins(self) -> dict[str, str]:
        versions = dict(re.findall(r"^([\w-]+)==(\S+)", self.files[LOCK].decode(), re.MULTILINE))
        return {name: versions[name] for name in _PINNED}

    def snapshot(self, parent: Path) -> Path:
        return freeze(self.files, parent / self.key)


def freeze(files: dict[str, bytes], folder: Path) -> Path:
    """Makes `folder`, whole or not at all, unless it is there."""
    if not folder.exists():
        partial = folder.with_name(f".partial-{secrets.token_hex(4)}")
        try:
            for name, content in files.items():
                (partial / name).parent.mkdir(parents=True, exist_ok=True)
                (partial / name).write_bytes(content)
            partial.rename(folder)
        finally:
            shutil.rmtree(partial, ignore_errors=True)
    return folder


def read_source(path: Path) -> bytes:
    """With Unix line ends, so that a copy made on another system has the same key."""
    return path.read_bytes().replace(b"\r\n", b"\n")


def imported_files(entry: str, root: str, read: Callable[[str], bytes | None]) -> dict[str, bytes]:
    """`entry` and the files under `root` that it imports, directly or not. `read` gives None for no file."""
    found: dict[str, bytes] = {}
    waiting = [entry]
    while waiting:
        name = waiting.pop()
        if name not in found and (source := read(name)) is not None:
            found[name] = source
            for module in _imports(name, root, source):
                waiting.append(f"{module}.py")
                waiting += [str(package / "__init__.py") for package in (module, *module.parents[:-1])]
    return found


@cache
def _imports(name: str, root: str, source: bytes) -> list[PurePosixPath]:
    try:
        tree = ast.parse(source, name)
    except SyntaxError as error:
        raise SabalError(f"{name}:{error.lineno}: {error.msg}") from None
    folders = PurePosixPath(name).parents
    modules = []
    for node in _statements(tree):
        if isinstance(node, ast.Import):
            modules += [PurePosixPath(root, *alias.name.split(".")) for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.level <= len(folders):
            package = PurePosixPath(folders[node.level - 1] if node.level else root, *(node.module or "").split("."))
            modules += [package / alias.name for alias in node.names] + [package]
    return modules


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    """Like `ast.walk`, but several times as fast, since no expression holds an import."""
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.expr):
            yield child
            yield from _statements(child)
