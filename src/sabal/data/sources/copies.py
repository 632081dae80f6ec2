"""A dataset that holds a copy of itself, as cells/cells/healthy does of cells/healthy."""

from collections import defaultdict

from sabal.data.sources.folder_names import files_below, split_folders
from sabal.data.sources.items import COPY, Location, content_of, spread
from sabal.records.datasets import Skipped

_COMPARED = 20  # files of each copy


def nested_copies(places: dict[str, Location]) -> list[Skipped]:
    """The files of each folder that has nothing but what also lies beside it, under the same names."""
    copies: dict[str, Skipped] = {}
    names = sorted(places)
    for folder in _suspects({name.rpartition("/")[0] for name in places}):
        parent = folder[: folder.rfind("/") + 1]
        inside = files_below(folder, names)
        originals = {name: parent + name.removeprefix(f"{folder}/") for name in inside}
        if all(original in places for original in originals.values()) and all(
            content_of(name, places) == content_of(originals[name], places)
            for name in spread(list(originals), _COMPARED)
        ):
            copies |= {name: Skipped(name, "", f"{COPY} {folder}") for name in originals}
    return list(copies.values())


def _suspects(homes: set[str]) -> list[str]:
    """Folders without whose name each folder of images below them would be another such folder."""
    repeats: dict[str, list[bool]] = defaultdict(list)
    for home in homes - {""}:
        parts = home.split("/")
        for depth, name in enumerate(parts):
            # cats/ is no copy even if its images also lie loose beside it, but cats/cats/ may be.
            could_be_a_class = depth == len(parts) - 1 and parts[depth - 1 : depth] != [name]
            twin = "/".join(parts[:depth] + parts[depth + 1 :])
            repeats["/".join(parts[: depth + 1])].append(twin in homes and not could_be_a_class)
    suspects = sorted(folder for folder, found in repeats.items() if all(found))
    return [folder for folder in suspects if not _is_a_split(folder)]


def _is_a_split(folder: str) -> bool:
    """train/ may repeat images that lie beside it, and then says more than they do."""
    *above, name = folder.split("/")
    return bool(split_folders([name])) and name not in above
