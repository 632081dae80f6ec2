"""Labels and splits from the names of folders: class/image, train/class/image or class/train/image."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable

from sabal.data.packed import TEST, TRAIN
from sabal.data.sources.items import SPLIT_NAMES, Findings, Item, Location, folded
from sabal.errors import SabalError, some
from sabal.records.datasets import Skipped

Parts = list[str]  # a file's folders below the source
_PLAIN_WORDS = {"set", "data", "dataset", "split", "image", "images", "img", "imgs", "files", "folder"}
_SAY_WHICH = "Give the folder that holds the classes as the source, or list the classes with classes: [...]"


def wrapping_folders(names: Iterable[str]) -> str:
    """The folders, with their slashes, that hold every other folder and are not themselves a class or a split."""
    folders = [folder.split("/") for folder in {name.rpartition("/")[0] for name in names} if folder]
    wrapper = ""
    while len(tops := {parts[0] for parts in folders}) == 1 and not split_folders(tops):
        if not (folders := [parts[1:] for parts in folders if len(parts) > 1]):
            break
        wrapper += f"{tops.pop()}/"
    return wrapper


def split_folders(names: Collection[str]) -> dict[str, int]:
    """Those among sibling folders that name a split: `Test`, `training_set`, or `seg_train` beside `seg_test`."""
    by_rest: dict[tuple[str, ...], dict[str, int]] = defaultdict(dict)
    for name in names:
        words = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())
        if len(splits := {SPLIT_NAMES[word] for word in words if word in SPLIT_NAMES}) == 1:
            by_rest[tuple(word for word in words if word not in SPLIT_NAMES.keys() | _PLAIN_WORDS)][name] = splits.pop()
    groups = [group for rest, group in by_rest.items() if not rest or len(set(group.values())) > 1]
    return {name: split for group in groups for name, split in group.items()}


def splits_by_folder(files: Iterable[str]) -> dict[str, int]:
    """For files whose labels come from elsewhere: the split of each that lies in a split's folder, at any depth."""
    folders = {file: file.split("/")[:-1] for file in files}
    known = split_folders({part for parts in folders.values() for part in parts})
    if TRAIN not in known.values():  # then `valid` or `test` is more likely a class
        return {}
    named = {file: next((part for part in parts if part in known), "") for file, parts in folders.items()}
    return {file: known[part] for file, part in named.items() if part}


def label_by_folder(
    places: dict[str, Location], folders: list[str], classes_given: bool, findings: Findings
) -> list[Item]:
    wrapper = wrapping_folders(places)
    homes = {name: name.rpartition("/")[0] for name in places}
    inner = {home: f"{home}/".removeprefix(wrapper).split("/")[:-1] for home in set(homes.values()) - {""}}
    inner = {home: parts for home, parts in inner.items() if parts and f"{home}/".startswith(wrapper)}
    meanings, depth = _meanings(inner, classes_given, findings)

    items = []
    for name, home in homes.items():
        if home in meanings:
            items.append(Item(name, places[name], *meanings[home]))
        else:
            findings.skipped.append(Skipped(name, "", "not in a class's folder"))
    if not items:
        raise SabalError(
            "its images are not in a folder for each class, like cats/1.jpg. Sort them into such folders, "
            "or name a table of their labels with labels: {file: ..., image: ..., label: ...}"
        )
    used = {folded(label) for label, _ in meanings.values()}
    below = [folder.removeprefix(wrapper).split("/") for folder in folders if folder.startswith(wrapper)]
    if empty := sorted({parts[-1] for parts in below if len(parts) == depth + 1 and folded(parts[-1]) not in used}):
        findings.notes.append(f"Folders without images are not classes: {some(empty)}.")
    return items


def _meanings(
    inner: dict[str, Parts], classes_given: bool, findings: Findings
) -> tuple[dict[str, tuple[str, int | None]], int]:
    """The label and split of each folder that has them, and how deep the classes lie."""
    children: dict[str, set[str]] = defaultdict(set)  # "" stands for images of its own
    for parts in inner.values():
        children[parts[0]].add(parts[1] if len(parts) > 1 else "")
    splits = split_folders(children)
    training = [name for name, split in splits.items() if split == TRAIN]
    nested = any(children[name] - {""} for name in training)
    if training and (len(splits) == len(children) or (nested and len(set(splits.values())) > 1)):
        return _below_splits({home: parts for home, parts in inner.items() if parts[0] in splits}, splits)

    second = split_folders(set.union(set(), *children.values()))
    if len(set(second.values())) > 1 and TRAIN in second.values():
        if len(children) < 2 or any(names - second.keys() for names in children.values()):
            above = some(sorted(name for name, names in children.items() if names & second.keys()))
            raise SabalError(
                f"there are train and test folders in {above} but not in all the others; give it as source"
            )
        return {home: (parts[0], second[parts[1]]) for home, parts in inner.items()}, 0

    doubtful = [
        name
        for name, split in splits.items()
        if (split == TEST and len(children) > 2) or (split == TRAIN and "" not in children[name])
    ]
    if doubtful and not classes_given:
        raise SabalError(
            f'the folder "{doubtful[0]}" stands among classes, and may be a class or a split. {_SAY_WHICH}'
        )
    shared = set.intersection(*children.values()) - {""} if len(children) > 1 else set()
    if len(shared) > 1 and not classes_given:
        findings.notes.append(
            f"The classes are {some(sorted(children))}, though each holds the folders {some(sorted(shared))}. "
            "If those are the classes, give the folder above them as the source."
        )
    return {home: (parts[0], None) for home, parts in inner.items()}, 0


def _below_splits(inner: dict[str, Parts], splits: dict[str, int]) -> tuple[dict[str, tuple[str, int | None]], int]:
    """Passes over a split's repeated name, as in train/train/cats, and a folder that all share, as in train/images."""
    rests = {home: parts[2:] if parts[1:2] == parts[:1] else parts[1:] for home, parts in inner.items()}
    rests = {home: rest for home, rest in rests.items() if rest}
    shared = wrapping_folders("/".join([*rest, ""]) for rest in rests.values()).count("/")
    labelled = {home: rest[shared] for home, rest in rests.items() if len(rest) > shared}
    depth = max((len(inner[home]) - len(rests[home]) + shared for home in labelled), default=1)
    return {home: (label, splits[inner[home][0]]) for home, label in labelled.items()}, depth
