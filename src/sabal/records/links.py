"""Readable names for runs' folders, as links in results/models and results/tensorboard."""

import os
import re
import time
from collections.abc import Mapping
from pathlib import Path

from sabal.records.folders import RESULTS

_INTO_A_RUN = re.compile(r"runs/[0-9a-f]{16}(/tensorboard)?$")


def set_links(name: str, targets: Mapping[str, Path]) -> None:
    """Leaves these links to runs below a folder of results/, and no others. Nothing else there is deleted."""
    root = RESULTS / name
    for link in links_below(root):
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


def links_below(root: Path) -> list[Path]:
    entries = (Path(folder, name) for folder, *kinds in os.walk(root) for names in kinds for name in names)
    return [entry for entry in entries if entry.is_symlink() and _INTO_A_RUN.search(str(entry.readlink()))]
