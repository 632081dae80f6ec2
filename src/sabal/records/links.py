"""Readable names for runs' folders, as links in results/models and results/tensorboard."""

import os
import re
import time
from collections.abc import Collection, Mapping
from pathlib import Path

from sabal.project import RESULTS
from sabal.records.folders import RUN_NAME, RUNS, RunFolder

_INTO_A_RUN = re.compile(f"runs/({RUN_NAME})(/tensorboard)?$")


def set_links(name: str, targets: Mapping[str, Path], left_as_is: Collection[str] = ()) -> None:
    """Leaves these links below a folder of results/, those of the experiments `left_as_is`, and no others."""
    root = RESULTS / name
    for link in links_below(root):
        if "/".join(link.relative_to(root).parts[:2]) not in left_as_is:
            link.unlink()
    for folder, *_ in os.walk(root, topdown=False):
        if folder != str(root) and not any(Path(folder).iterdir()):
            Path(folder).rmdir()
    for path, target in targets.items():
        link = root / path
        link.parent.mkdir(parents=True, exist_ok=True)
        if link.is_symlink():  # two names may differ only in case
            link.unlink()
        elif link.exists():  # a copy of the study has followed the link, and holds what may be an earlier model
            link.rename(link.with_name(f"{link.name}.copy-before-{time.strftime('%Y%m%d-%H%M%S')}"))
        link.symlink_to(os.path.relpath(RESULTS.resolve() / target.relative_to(RESULTS), link.parent.resolve()))


def linked_runs(name: str) -> dict[str, RunFolder]:
    """The runs that the links below a folder of results/ name."""
    root = RESULTS / name
    found = {link.relative_to(root).as_posix(): _INTO_A_RUN.search(str(link.readlink())) for link in links_below(root)}
    return {path: RunFolder(RUNS / match[1]) for path, match in found.items() if match}


def links_below(root: Path) -> list[Path]:
    entries = (Path(folder, name) for folder, *kinds in os.walk(root) for names in kinds for name in names)
    return [entry for entry in entries if entry.is_symlink() and _INTO_A_RUN.search(str(entry.readlink()))]
