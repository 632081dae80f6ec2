"""What the name of a folder or a table says: a split, a mere wrapper, or a numbered part."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterable

from sabal.data.packed import TRAIN
from sabal.data.sources.items import SPLIT_NAMES

IMAGE_WORDS = {"image", "images", "img", "imgs"}
NO_CLASS_WORDS = {"unlabelled", "unlabeled", "unsorted", "unclassified"}
_PLAIN_WORDS = IMAGE_WORDS | {"set", "data", "dataset", "split", "files", "folder"}
_PART_WORDS = {"part", "batch", "fold", "shard", "chunk", "subset", "volume", "vol", "archive", "upload"}
_VAGUE_WORDS = {"unknown", "all", "none", "no", "label", "labels", "raw", "photos", "pictures", "public", "private"}


def words_of(name: str) -> list[str]:
    """`TrainData_2` has `train` and `data`."""
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def split_of(name: str) -> int | None:
    """The split that a name mentions, if it mentions just one."""
    splits = {SPLIT_NAMES[word] for word in words_of(name) if word in SPLIT_NAMES}
    return splits.pop() if len(splits) == 1 else None


def is_plain(name: str) -> bool:
    """Like `images` or `Data`, which say nothing about what they hold."""
    return bool(words := words_of(name)) and set(words) <= _PLAIN_WORDS


def is_part(name: str) -> bool:
    """Like `part1`, `images_002` or `HAM10000_images_part_2`."""
    words = words_of(name)
    return bool(words) and name[-1].isdigit() and (words[-1] in _PART_WORDS or is_plain(name))


def names_no_class(name: str) -> bool:
    """Like `images`, `unknown` or `batch_1`, as found in a test folder without labels."""
    known = _PLAIN_WORDS | _PART_WORDS | _VAGUE_WORDS | NO_CLASS_WORDS | SPLIT_NAMES.keys()
    return bool(words := words_of(name)) and set(words) <= known


def files_below(folder: str, files: list[str]) -> list[str]:
    """`files` are sorted."""
    return files[bisect_left(files, f"{folder}/") : bisect_left(files, f"{folder}0")]  # "0" follows "/"


def folders_above(files: Iterable[str]) -> set[str]:
    """Every folder that holds one of the files, at any depth."""
    found = set()
    for file in files:
        folder = file.rpartition("/")[0]
        while folder and folder not in found:
            found.add(folder)
            folder = folder.rpartition("/")[0]
    return found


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
        if (split := split_of(name)) is not None:
            rest = (word for word in words_of(name) if word not in SPLIT_NAMES and word not in _PLAIN_WORDS)
            by_rest[tuple(rest)][name] = split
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
