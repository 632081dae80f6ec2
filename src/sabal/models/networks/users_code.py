"""Importing and calling a user's own model, loss or function of images."""

import atexit
import importlib.util
import inspect
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager, redirect_stdout, suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from sabal.errors import OWN_CODE_FOLDER, SabalError, suggest
from sabal.files import key_of
from sabal.models.networks.outside_imports import outside_files

# What the last code of each role brought into this process, which the next must not take for its own.
_added_paths: dict[str, list[str]] = {}
_added_modules: set[str] = set()


def construct(
    reference: str, sources: dict[str, str], offered: dict[str, Any], given: dict[str, Any], role: str
) -> Any:
    """Calls file.py:Name with the user's arguments, and with those of `offered` that it names."""
    seed = torch.initial_seed()
    with _running(reference, sources, role) as members:
        made = _call(reference, members.get(reference.rpartition(":")[2]), members, offered, given, role)
    if torch.initial_seed() != seed:
        raise SabalError(f"{reference} calls torch.manual_seed, which would make every seed's run alike; remove that")
    return made


def function(reference: str, sources: dict[str, str], role: str) -> Callable[[Tensor], Tensor]:
    """A function of images, or an object of a class that can be called with them."""
    made: Callable[[Tensor], Tensor] = construct(reference, sources, {}, {}, role)
    if not callable(made):
        raise SabalError(f"{reference} cannot be called with a batch of images; give it __call__ or forward")
    return made


def load(reference: str, sources: dict[str, str], role: str) -> None:
    """Only imports the file."""
    with _running(reference, sources, role):
        pass


@contextmanager
def _running(reference: str, sources: dict[str, str], role: str) -> Iterator[dict[str, Any]]:
    """Yields what the file defines. Whatever else it does must not touch the user's files, output or seed."""
    file, folder = reference.rpartition(":")[0], _scratch() / key_of(sources)
    folder.mkdir(exist_ok=True)
    sys.path[:] = [entry for entry in sys.path if entry not in _added_paths.get(role, ())]
    while _added_modules:
        sys.modules.pop(_added_modules.pop(), None)
    paths, modules = list(sys.path), dict(sys.modules)
    with chdir(folder), redirect_stdout(sys.stderr):
        try:
            with torch.random.fork_rng([]):
                members = vars(_import(folder, file, sources))
            yield members
        except SystemExit:
            raise SabalError(f'{file} exits when imported; put its script under if __name__ == "__main__":') from None
        except FileNotFoundError as error:
            advice = "only Python files go with a model. To start from saved weights, use the setting weights"
            raise SabalError(f"{file} opens {error.filename}, but {advice}") from None
        except ImportError as error:
            advice = "It can import installed packages, and files in its folder as in `from layers import Block`"
            raise SabalError(f"{file}: {error}. {advice}") from None
        finally:
            _added_paths[role] = [entry for entry in sys.path if entry not in paths]
            _added_modules.update(outside_files(modules))


def _call(
    reference: str, maker: Any, members: dict[str, Any], offered: dict[str, Any], given: dict[str, Any], role: str
) -> Any:
    if not (inspect.isclass(maker) or inspect.isfunction(maker)):
        file, _, name = reference.rpartition(":")
        defined = [key for key, value in members.items() if inspect.isclass(value) or inspect.isfunction(value)]
        raise SabalError(f'{file} has no class "{name}"; {suggest(name, defined)}')
    signature = inspect.signature(maker)
    arguments = {key: value for key, value in offered.items() if key in signature.parameters} | given
    if "weight" in offered and "weight" not in arguments:
        raise SabalError(f"{reference} has no argument called weight, so it cannot use class_weights")
    if role != "model" and inspect.isfunction(maker):
        with suppress(TypeError):
            signature.bind(*(("outputs", "labels") if role == "loss" else ("images",)), **arguments)
            return partial(maker, **arguments)  # it is the function itself, and does not make one
    try:
        signature.bind(**arguments)
    except TypeError as error:
        if not offered:
            raise SabalError(f"{reference}{signature}: {error}. Give its other arguments defaults") from None
        raise SabalError(
            f"{reference}{signature}: {error}. Set its arguments with {role}_args; "
            f"sabal supplies {', '.join(offered)} to arguments of those names"
        ) from None
    return maker(**arguments)


@cache
def _scratch() -> Path:
    folder = tempfile.mkdtemp(prefix=OWN_CODE_FOLDER)
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


def _import(folder: Path, file: str, sources: dict[str, str]) -> Any:
    """Runs of one job may each have a layers.py of their own, so no earlier one's modules stay importable."""
    for name, text in sources.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8", errors="surrogateescape")
    for top in {name.split("/")[0].removesuffix(".py") for name in sources}:
        known = vars(sys.modules[top]) if top in sys.modules else {}
        if str(_scratch()) in str(known.get("__file__") or known.get("__path__")):
            for loaded in [name for name in sys.modules if name.partition(".")[0] == top]:
                del sys.modules[loaded]
    sys.path[:] = [str(folder), *(entry for entry in sys.path if entry != str(folder))]
    importlib.invalidate_caches()

    spec = importlib.util.spec_from_file_location(f"sabal_own_{folder.name}", folder / file)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
