"""Finding the files that a user's code imports from beyond its own folder, such as a laboratory's shared package."""

import importlib.metadata
import importlib.util
import os
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from sabal.config.own_code import imported_modules
from sabal.errors import OWN_CODE_FOLDER

_ALWAYS_LIBRARIES = ("sabal", "torch", "torchvision", "timm", "_remote_module_non_scriptable")  # torch writes the last


@contextmanager
def noting_imports(sources: dict[str, str]) -> Iterator[dict[str, Path]]:
    """Fills the result, by module, with what the block imports, and with what its functions would when called."""
    before, found = dict(sys.modules), dict[str, Path]()
    yield found
    texts = [(name, text.encode(errors="surrogateescape")) for name, text in sources.items()]
    for name in {".".join(module.parts) for file, text in texts for module in imported_modules(file, text)}:
        with suppress(ImportError, ValueError):  # it may be a name within a module, or for another system
            top = importlib.util.find_spec(name.partition(".")[0])
            places = [*(top.submodule_search_locations or ()), top.origin] if top else []
            if name not in sys.modules and any(_is_outside(name, place) for place in places):
                importlib.import_module(name)
    found |= outside_files(before) if sources else {}
    for name in found:  # so that the next network's imports show too
        del sys.modules[name]


def outside_files(before: Mapping[str, object]) -> dict[str, Path]:
    """Of the modules that have been imported since `sys.modules` was as given."""
    new = {name: module for name, module in sorted(sys.modules.items()) if before.get(name) is not module}
    files = {name: getattr(module, "__dict__", {}).get("__file__") for name, module in new.items()}
    return {name: Path(file).absolute() for name, file in files.items() if file and _is_outside(name, file)}


def _is_outside(module: str, file: str | None) -> bool:
    """A package from an index is a library, like torch. One installed from a folder or a repository is code."""
    top = module.partition(".")[0]
    if not file or not Path(file).exists() or OWN_CODE_FOLDER in file or top in _ALWAYS_LIBRARIES:
        return False
    if {"site-packages", "dist-packages"} & set(Path(file).parts):
        return "APPTAINER_CONTAINER" not in os.environ and top not in _from_an_index()  # an image has its own hash
    return not Path(file).is_relative_to(sysconfig.get_path("stdlib"))


@cache
def _from_an_index() -> set[str]:
    tops = set()
    for package in importlib.metadata.distributions():
        if not package.read_text("direct_url.json") or (package.read_text("INSTALLER") or "").strip() == "conda":
            record = (package.read_text("RECORD") or "").splitlines()
            tops |= {line.partition(",")[0].partition("/")[0].partition(".")[0] for line in record}
    return tops
