"""Labels and splits from the names of folders: class/image, train/class/image or class/train/image."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from sabal.data.packed import TEST, TRAIN
from sabal.data.sources.folder_names import (
    folders_above,
    is_part,
    is_plain,
    names_no_class,
    split_folders,
    wrapping_folders,
)
from sabal.data.sources.items import NO_CLASS, UNLABELLED, Files, Findings, Item, folded
from sabal.data.sources.parts import Parts, class_level
from sabal.data.sources.settling import classes_line, exclude_line
from sabal.errors import SabalError, some
from sabal.records.datasets import Skipped


class NoClassFolders(SabalError):
    """The labels must come from a table."""


class _Home(NamedTuple):
    """A folder that holds images."""

    parts: Parts  # without wrappers and splits
    split: int | None = None
    split_folder: str = ""


def label_by_folder(files: Files, wanted: set[str], findings: Findings) -> list[Item]:
    """`wanted` are the classes that the config names, folded; they settle what the folders leave in doubt."""
    folder_of = {name: name.rpartition("/")[0] for name in files.places}
    used = sorted(set(folder_of.values()))
    wrapper = wrapping_folders(f"{folder}/" for folder in used)
    inner = {
        folder: f"{folder}/".removeprefix(wrapper) for folder in used if folder and f"{folder}/".startswith(wrapper)
    }
    homes = _homes({folder: tuple(path.split("/")[:-1]) for folder, path in inner.items() if path}, wrapper, wanted)
    labels = _labels(homes, wanted, findings)
    if all(map(is_plain, set(labels.values()))) and not wanted.intersection(map(folded, labels.values())):
        raise NoClassFolders(
            "its images are not in a folder for each class, like cats/1.jpg. Sort them into such folders, "
            "or name a table of their labels with labels: {file: ..., image: ..., label: ...}"
        )

    items = []
    for name, folder in folder_of.items():
        if folder in labels:
            items.append(Item(name, files.places[name], labels[folder], homes[folder].split))
        elif folder in homes and homes[folder].split not in (None, TRAIN):
            findings.skipped.append(Skipped(name, "", f"{UNLABELLED} {homes[folder].split_folder}"))
        else:
            findings.skipped.append(Skipped(name, "", NO_CLASS))
    if empty := _empty_classes(files.folders, labels, used):
        findings.notes.append(f"Folders without images are not classes: {some(empty)}.")
    return items


def _homes(paths: dict[str, Parts], wrapper: str, wanted: set[str]) -> dict[str, _Home]:
    """Takes the splits out of the paths. A folder that stands beside the splits is no home."""
    children: dict[str, set[str]] = defaultdict(set)  # "" stands for images of its own
    for parts in paths.values():
        children[parts[0]].add(parts[1] if len(parts) > 1 else "")
    splits = split_folders(children)
    training = [name for name, split in splits.items() if split == TRAIN]
    nested = any(children[name] - {""} for name in training)
    if training and (len(splits) == len(children) or (nested and len(set(splits.values())) > 1)):
        return {
            folder: _Home(tuple(rest[1:] if rest[:1] == [top] else rest), splits[top], wrapper + top)  # train/train
            for folder, (top, *rest) in paths.items()
            if top in splits
        }

    second = split_folders(set.union(set(), *children.values()))
    if len(set(second.values())) > 1 and TRAIN in second.values():
        if len(children) < 2 or any(names - second.keys() for names in children.values()):
            above = some(sorted(name for name, names in children.items() if names & second.keys()))
            raise SabalError(
                f"there are train and test folders in {above} but not in all the others; give it as source"
            )
        if not wanted and not all(map(is_part, children)):
            _refuse_several_datasets(paths.values())
        return {
            folder: _Home((top, *rest), second[split], f"{wrapper}{top}/{split}")
            for folder, (top, split, *rest) in paths.items()
        }

    for name, split in splits.items():
        if not wanted and _may_be_a_split(name, split, children):
            raise SabalError(
                f'the folder "{name}" stands among classes, and may be a class or a split. Give the folder that holds '
                f"the classes as the source; or leave it out with {exclude_line([wrapper + name])}; or, if it is a "
                f"class, write {classes_line(children)}"
            )
    return {folder: _Home(parts) for folder, parts in paths.items()}


def _refuse_several_datasets(paths: Iterable[Parts]) -> None:
    """Such as bottle/train/good beside cable/train/good."""
    holders = defaultdict(set)
    for top, _, *below in paths:
        if below and not names_no_class(below[0]):
            holders[below[0]].add(top)
    for name, tops in sorted(holders.items()):
        if len(tops) > 1:
            raise SabalError(
                f'the folders {some(sorted(tops))} each have splits with a folder "{name}", so they may be datasets '
                f"of their own. Give one as the source, or if they are the classes, write {classes_line(tops)}"
            )


def _may_be_a_split(name: str, split: int, children: dict[str, set[str]]) -> bool:
    """`train` may stand beside `car`, `test` beside `control`, and `valid` beside `invalid`."""
    if split == TRAIN:
        return "" not in children[name]
    return len(children) > 2 and (split == TEST or "invalid" not in map(folded, children))


def _labels(homes: dict[str, _Home], wanted: set[str], findings: Findings) -> dict[str, str]:
    """The training images show at which depth the classes lie, and which there are."""
    training = {folder: home.parts for folder, home in homes.items() if home.split in (None, TRAIN) and home.parts}
    level = wrapping_folders("/".join([*parts, ""]) for parts in training.values()).count("/")  # train/images/cats
    level += class_level({parts[level:] for parts in training.values() if parts[level:]}, wanted, findings)
    labels = {folder: parts[level] for folder, parts in training.items() if parts[level:]}
    if not labels:
        return {}

    known = {folded(label) for label in labels.values()}
    deepest = max(map(len, training.values()))
    for folder, (parts, split, _) in homes.items():
        if split in (None, TRAIN):
            continue
        if found := [part for part in (*parts[level : level + 1], *parts) if folded(part) in known]:
            labels[folder] = found[0]
        elif len(parts) <= deepest and parts[level:] and not names_no_class(parts[level]):
            labels[folder] = parts[level]  # a class without training images, which is refused unless it is renamed
    return labels


def _empty_classes(folders: list[str], labels: dict[str, str], used: list[str]) -> list[str]:
    """Folders that stand beside a class's, and have no image in or below them."""
    beside = {f"/{folder}/".partition(f"/{label}/")[0] for folder, label in labels.items()}
    filled = folders_above(f"{folder}/" for folder in used)
    classes = set(map(folded, labels.values()))
    empty = [f"/{folder}".rpartition("/") for folder in folders if folder not in filled]
    return sorted({name for parent, _, name in empty if parent in beside and folded(name) not in classes})
