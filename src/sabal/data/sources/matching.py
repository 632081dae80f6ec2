"""Finding the file that a table's cell means."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from sabal.data.sources.folder_names import splits_by_folder
from sabal.data.sources.items import Files, folded

Key = tuple[str, ...]


class FileIndex:
    def __init__(self, files: Iterable[str]) -> None:
        self._files = set(files)
        self._whole: dict[Key, list[str]] = defaultdict(list)
        self._tails: dict[Key, list[str]] = defaultdict(list)
        for file in sorted(self._files):
            *folders, name = folded(file).split("/")
            stem = name.rpartition(".")[0]
            for spelling in {name, stem, _as_number(stem)}:
                self._whole[*folders, spelling].append(file)
                for start in range(len(folders) + 1):
                    self._tails[*folders[start:], spelling].append(file)

    def candidates(self, cell: str) -> list[str]:
        """A cell may lack the extension, leading zeros or outer folders, or have more outer folders than the file."""
        path = cell.strip().replace("\\", "/").removeprefix("./")
        if path in self._files:
            return [path]
        *folders, name = [part for part in folded(path).split("/") if part] or [""]
        for spelling in dict.fromkeys([name, _as_number(name)]):
            if found := self._tails.get((*folders, spelling)):
                return found
            for start in range(1, len(folders) + 1):
                if found := self._whole.get((*folders[start:], spelling)):
                    return found
        return []


class Finder:
    """Finds the images that a table's cells mean."""

    def __init__(self, files: Files) -> None:
        self.files = files
        self.by_folder = splits_by_folder(files.places)
        self._index = FileIndex(files.places)
        self._set_aside = FileIndex(files.set_aside)
        self._exactly_set_aside = set(files.set_aside)

    def is_file(self, cell: str) -> bool:
        return bool(self._index.candidates(cell)) or self.is_set_aside(cell)

    def is_set_aside(self, cell: str) -> bool:
        return bool(self._set_aside.candidates(cell))

    def folder_of(self, table: Path) -> str:
        """With its slash, if the table lies below the source, as train/metadata.csv does."""
        folder = os.path.relpath(table.parent.resolve(), self.files.source.resolve())
        return "" if folder.startswith(".") else f"{folder}/"

    def candidates(self, cell: str, folder: str, split: int | None) -> list[str]:
        """Of several, those below the table's `folder`, or else in the folder of its `split`."""
        path = cell.strip().replace("\\", "/").removeprefix("./")
        if folder + path in self.files.places:
            return [folder + path]
        if folder + path in self._exactly_set_aside:
            return []
        found = self._index.candidates(cell)
        near = [file for file in found if folder and file.startswith(folder)]
        of_split = [file for file in found if split is not None and self.by_folder.get(file) == split]
        return near or of_split or found


def _as_number(name: str) -> str:
    """`007` and `7.0` are both `7`, as spreadsheets and pandas leave them."""
    number = re.fullmatch(r"0*([0-9]+?)(\.0+)?", name)
    return number[1] if number else name
