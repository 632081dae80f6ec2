"""Finding the file that a table's cell means."""

import re
from collections import defaultdict
from collections.abc import Iterable

from sabal.data.sources.items import folded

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


def _as_number(name: str) -> str:
    """`007` and `7.0` are both `7`, as spreadsheets and pandas leave them."""
    number = re.fullmatch(r"0*([0-9]+?)(\.0+)?", name)
    return number[1] if number else name
