"""The sides that a study has given its images so far, and finding an image among them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from sabal.files import key_of
from sabal.records.sides import GIVEN, Side, read_sides


@dataclass(frozen=True)
class SidesFiles:
    """Where a dataset's sides are read from. With none, it is dealt afresh."""

    current: Path | None = None
    earlier: Path | None = None  # of images that have gone, and of other settings
    # Of a release that kept no such file: its packed data, whose manifest is `current`, or failing that its runs.
    old_data: Path | None = None
    old_runs: list[Path] = field(default_factory=list)

    @property
    def paths(self) -> list[Path]:
        return [*filter(None, [self.current, self.earlier, self.old_data]), *self.old_runs]


class KeptSides:
    """Reads the files once, and parses them only if asked to."""

    def __init__(self, files: SidesFiles) -> None:
        self.files, self.current_bytes, self._earlier_bytes = files, _read(files.current), _read(files.earlier)
        hashes = [key_of(content) for content in (self.current_bytes, self._earlier_bytes)]
        self.state = key_of([hashes, [run.name for run in files.old_runs]])

    @cached_property
    def current(self) -> list[Side]:
        return _parsed(self.files.current, self.current_bytes)

    @cached_property
    def earlier(self) -> list[Side]:
        return _parsed(self.files.earlier, self._earlier_bytes)

    def recall(self, images: Sequence[tuple[str, str]], dealt_by: str) -> list[Side | None]:
        """The row of each image, which is given by its name and content. Its content counts for more than its name."""
        current = [side for side in self.current if side.dealt_by in (dealt_by, "")]
        listed = {side.content for side in current if side.content}
        earlier = [side for side in self.earlier if side.dealt_by == dealt_by and side.content not in listed]
        exact = {(side.file, side.content): side for side in (*earlier, *current)}
        found = [exact.get(image) for image in images]
        if all(found):
            return found
        by_content = {side.content: side for side in exact.values()}
        renamed = {content for (_, content), side in zip(images, found, strict=True) if not side}
        # A name passes to a new image once its own has been renamed, or has been gone for a run.
        named = [side for side in earlier if not side.content] + [s for s in current if s.content not in renamed]
        by_name, files = {side.file: side for side in named}, {file for file, _ in images}
        converted = {_stem(side.file): side for side in named if side.file not in files}
        return [
            side or by_content.get(content) or by_name.get(file) or converted.get(_stem(file))
            for (file, content), side in zip(images, found, strict=True)
        ]

    def agree_with(self, sides: list[Side]) -> bool:
        """Whether packing their images again would give just these."""
        for dealt_by in {side.dealt_by for side in sides}:
            own = [side for side in sides if side.dealt_by == dealt_by]
            for side, kept in zip(own, self.recall([(s.file, s.content) for s in own], dealt_by), strict=True):
                if not kept or (kept.split, kept.moved_from, kept.content) != (
                    side.split,
                    side.moved_from,
                    side.content,
                ):
                    return False
        return True

    def earlier_beside(self, sides: list[Side]) -> list[Side]:
        """What must be remembered besides `sides`, once they are the current ones."""
        dealt_by = next(side.dealt_by for side in sides if side.dealt_by != GIVEN)
        replaced = {_identity(side) for side in sides} | {(dealt_by, side.file) for side in sides}
        current = [side if side.dealt_by else side._replace(dealt_by=dealt_by) for side in self.current]
        leaving = [side for side in current if _identity(side) not in replaced]
        outdated = set(map(_identity, leaving))
        return [side for side in self.earlier if _identity(side) not in outdated] + leaving


def _identity(side: Side) -> tuple[str, str]:
    return side.dealt_by, side.content or side.file


def _stem(file: str) -> str:
    return file.rpartition(".")[0] or file


def _read(path: Path | None) -> bytes | None:
    with suppress(FileNotFoundError):
        return path.read_bytes() if path else None
    return None


def _parsed(path: Path | None, content: bytes | None) -> list[Side]:
    return read_sides(path, content) if path and content is not None else []
