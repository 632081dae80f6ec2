"""A job's notes over its allocations, from which both sides tell an interruption from a failure."""

from dataclasses import dataclass
from pathlib import Path

from sabal.errors import SabalError

TRIES_WITHOUT_PROGRESS = 2
_APART = "one piece at a time"


@dataclass(frozen=True)
class Attempts:
    path: Path

    def lines(self) -> list[str]:
        return self.path.read_text(encoding="utf-8").splitlines() if self.path.exists() else []

    def is_settled(self, work: str) -> bool:
        """Whether an earlier allocation finished a piece of work or recorded its error."""
        return f"settled {work}" in self.lines()

    def settle(self, work: str) -> None:
        self._note(f"settled {work}")

    @property
    def are_apart(self) -> bool:
        return _APART in self.lines()

    def part(self) -> None:
        """From now on nothing in the job takes turns. What its pieces lost together is held against none of them."""
        if not self.are_apart:
            self._note(_APART)

    def start(self, work: str, progress: object) -> None:
        line = f"started {work} at {progress}"
        lines = self.lines()
        if lines[lines.index(_APART) if _APART in lines else 0 :].count(line) >= TRIES_WITHOUT_PROGRESS:
            raise SabalError(
                "its job died twice without saving any progress, which usually means that memory ran out. "
                "Lower batch_size or the image size, or on a cluster raise mem_mb or runtime in the profile."
            )
        self._note(line)

    def _note(self, line: str) -> None:
        with self.path.open("a", encoding="utf-8") as file:
            print(line, file=file)
