"""Which of the host's folders a container must see."""

import os
from collections.abc import Iterable
from pathlib import Path

_MOST_HOPS = 40
_MOST_BINDS = 100


def folders_to_bind(paths: Iterable[Path], study: Path) -> list[str]:
    """Those of `paths` that exist, and where their links lead. Apptainer binds the study's folder itself."""
    needed = {_bindable(hop) for path in paths if path.exists() for hop in _hops(study / path)}
    needed = {path for path in needed if not path.is_relative_to(study)}
    while len(needed) > _MOST_BINDS:  # as when each image is a link of its own
        deepest = max(len(path.parts) for path in needed)
        needed = {path.parent if len(path.parts) == deepest else path for path in needed}
    return sorted(str(path) for path in needed if needed.isdisjoint(path.parents))


def _hops(path: Path) -> list[Path]:
    """Every name by which a path is reached: each link on the way must find its target in the container."""
    hops = [Path(os.path.normpath(path))]
    for _ in range(_MOST_HOPS):
        link = next((part for part in reversed([hops[-1], *hops[-1].parents]) if part.is_symlink()), None)
        if link is None:
            break
        hops.append(Path(os.path.normpath(link.parent / link.readlink() / hops[-1].relative_to(link))))
    return hops


def _bindable(path: Path) -> Path:
    """A list of binds has no way to quote a comma or a colon, so such a folder is bound through its parent."""
    return next(folder for folder in (path, *path.parents) if not set(str(folder)) & set(',:"\\'))
