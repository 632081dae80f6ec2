"""Telling classes from folders that are parts of a dataset, such as color/ and grayscale/, or batch1/ and batch2/."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable

from sabal.data.sources.folder_names import is_part, is_plain, split_folders
from sabal.data.sources.items import Findings, folded
from sabal.data.sources.settling import classes_line, exclude_line
from sabal.errors import SabalError, some

Parts = tuple[str, ...]  # folders, each inside the one before
_DATE = re.compile(r"(19|20)\d\d([-_.]?\d\d){0,2}")


def class_level(paths: Collection[Parts], wanted: set[str], findings: Findings) -> int:
    """0 if the first folder of each path is its class, and 1 if the second is. `wanted` are the config's classes."""
    children: dict[str, set[str]] = defaultdict(set)
    for top, *below in paths:
        children[top].update(below[:1])
    if wanted:
        inner = {folded(name) for names in children.values() for name in names}
        return int(wanted.isdisjoint(map(folded, children)) and not wanted.isdisjoint(inner))

    tops = sorted(children)
    common = _held_by_most(children.values())
    if len(tops) > 1 and all(map(is_part, tops)):
        if len(common) < 2:
            raise SabalError(
                f"the folders {some(tops)} look like parts of the dataset, and not like classes. Name a table of "
                f"the labels with labels: {{file: ...}}, or if they are the classes, write {classes_line(tops)}"
            )
        if not any(map(is_part, common)):
            findings.notes.append(f"The folders {some(tops)} were taken as parts, and those in them as the classes.")
            return 1
    if len(common) > 1 and not all(is_part(name) or _DATE.fullmatch(name) for name in common):
        holders = [top for top in tops if children[top] & common]
        raise SabalError(
            f"the folders {some(holders)} each hold {some(sorted(common))}, so they may be parts or versions of the "
            f"dataset and not its classes. Give one of them as the source; or write {classes_line(common)} to take "
            f"those from all; or, if they are the classes, {classes_line(tops)}"
        )
    for top in tops:
        _refuse_a_whole_dataset(top, children)
    return 0


def _held_by_most(children: Iterable[set[str]]) -> set[str]:
    holders = [names for names in children if names]
    counts = Counter(name for names in holders for name in names)
    return {name for name, count in counts.items() if count > max(1, len(holders) / 2)}


def _refuse_a_whole_dataset(top: str, children: dict[str, set[str]]) -> None:
    """A folder among the classes that has classes of its own, as in cells/cells/healthy, or images/cat beside docs/."""
    inside = children[top]
    if len(inside) < 2 or len(children) < 2:
        return
    if sum(name in children for name in inside - {top}) > 1 or is_plain(top) or len(split_folders(inside)) > 1:
        raise SabalError(
            f'the folder "{top}" holds {some(sorted(inside))}, so it looks like a dataset and not like a class. Give '
            f"it as the source; or leave it out with {exclude_line([top])}; or, if it is a class, write "
            f"{classes_line(children)}"
        )
