"""sabal's own source: which files decide each stage's result."""

import re
from collections.abc import Callable
from fnmatch import fnmatchcase
from functools import cache

from sabal.config.architectures import ARCHITECTURES, TORCHVISION, TutorialArgs, is_from_library
from sabal.config.settings import Settings
from sabal.files import key_of, read_source
from sabal.planning.meaning import meaning_of
from sabal.project import PACKAGE, PROJECT

LOCK = "envs/pipeline.txt"
DEFINITION = "containers/sabal.def"
_SOURCE = "src/sabal/"
_PARTS = (
    (_SOURCE, PACKAGE, ("*.py", "*/*.py", "*/*/*.py", "report/page/*")),
    ("", PROJECT, ("scripts/*.py", LOCK, DEFINITION)),
)
_IMPORT = re.compile(rb"^ *from sabal((?:\.\w+)*) import (\([^)]*\)|.*)", re.MULTILINE)  # the only form that sabal uses

# A stage's key follows its imports, so a new file counts until it is listed here.
_PLUMBING = (
    *("errors.py", "files.py", "locks.py", "parallel.py", "progress.py", "project.py", "scratch.py", "signals.py"),
    *("records/work.py", "records/seals.py", "records/storage.py", "records/folders.py", "config/section.py"),
)
# These describe, show, check, store or replay a run, and leave its weights as they are.
_WEIGHTLESS = (
    *("config/settings.py", "records/[!s]*.py", "records/status.py", "models/file.py", "models/inference.py"),
    *("problems/kinds.py", "problems/problem.py", "models/model.py", "models/look_alikes.py", "config/own_code.py"),
    "config/tasks.py",
    *("training/checkpoints.py", "training/monitor.py", "training/storing.py", "models/networks/outside_imports.py"),
    *("engine/fallbacks.py", "engine/graphs.py", "engine/provenance.py", "engine/rehearsal.py"),
)
_ONLY_FOR: dict[str, Callable[[Settings], object]] = {
    "models/networks/fast.py": lambda settings: settings.model == "fast",
    "models/networks/strong.py": lambda settings: settings.model == "strong",
    "models/networks/tutorial.py": lambda settings: isinstance(ARCHITECTURES.get(settings.model), TutorialArgs),
    "models/networks/library.py": lambda settings: is_from_library(settings.model),
    "models/networks/pretrained.py": lambda settings: settings.weights,
    "models/networks/users_code.py": lambda settings: settings.has_own_code,
    "models/networks/contract.py": lambda settings: settings.model not in ARCHITECTURES,
    "models/networks/readout.py": lambda settings: settings.head != "own",
    "training/probe.py": lambda settings: settings.freeze,
    "training/frozen.py": lambda settings: settings.is_partly_frozen,
    "training/distortions.py": lambda settings: settings.rotate or settings.zoom or settings.colour or settings.mixup,
    "problems/affine.py": lambda settings: settings.optimizer == "ridge",
    "engine/compiling.py": lambda settings: settings.compile,
}


class Code:
    """Every file is read once, so that a key and the copy that jobs run cannot differ."""

    def __init__(self) -> None:
        self.files = {
            prefix + path.relative_to(root).as_posix(): read_source(path)
            for prefix, root, patterns in _PARTS
            for pattern in patterns
            for path in root.glob(pattern)
            if path.is_file()
        }
        self._hashes = {name: key_of(content) for name, content in self.files.items()}
        self.key = key_of(self._hashes)
        self._versions = dict(re.findall(r"^([\w-]+)==(\S+)", self.files[LOCK].decode(), re.MULTILINE))
        self._reached = cache(self._follow)

    def key_of(self, entry: str) -> str:
        """Of a module such as stages/evaluate.py, and of what it imports. Messages count, as results may hold them."""
        return key_of([self._hashes[_SOURCE + name] for name in self._reached(entry, _PLUMBING)])

    def of_weights(self, settings: Settings, has_folds: bool) -> dict[str, str]:
        """By file, the meaning of the code that computes the weights of a run with these settings."""
        unused = tuple(name for name, is_used in _ONLY_FOR.items() if not is_used(settings))
        deals_folds = has_folds or settings.freeze
        skipped = (*_PLUMBING, *_WEIGHTLESS, *unused, *([] if deals_folds else ["data/folds.py"]))
        names = self._reached("training/fitting.py", skipped)
        if deals_folds:
            names = [*names, "problems/strata.py"]
        return {_SOURCE + name: meaning_of(self.files[_SOURCE + name], is_sabals=True) for name in names}

    def pins(self, settings: Settings) -> dict[str, str]:
        names = ["torch"]
        if settings.has_own_code:
            names += ["torchvision", "timm"]
        elif is_from_library(settings.model):
            names.append("torchvision" if settings.model.startswith(TORCHVISION) else "timm")
        return {name: self._versions[name] for name in names}

    def _follow(self, entry: str, skipped: tuple[str, ...]) -> list[str]:
        found, waiting = set(), [entry]
        while waiting:
            name = waiting.pop()
            if name in found or _SOURCE + name not in self.files or any(fnmatchcase(name, each) for each in skipped):
                continue
            found.add(name)
            for module, members in _IMPORT.findall(self.files[_SOURCE + name]):
                path = module.decode().strip(".").replace(".", "/")
                below = [f"{path}/{member}.py".lstrip("/") for member in re.findall(r"\w+", members.decode())]
                waiting += [f"{path}.py", f"{path}/__init__.py", *below]
        return sorted(found)
