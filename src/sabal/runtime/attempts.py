"""Notes on a job over its allocations, from which both sides tell an interruption from a failure."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from sabal.errors import SabalError

TRIES_WITHOUT_PROGRESS = 2
_APART, _STOPPED, _OUT_OF_TIME = "one piece at a time", "stopped by a signal", "stopped before the time limit"


class End(StrEnum):
    INTERRUPTED = "was interrupted"  # preempted, cancelled, or on a node that failed: never held against the work
    TIME_LIMIT = "reached its time limit"
    MEMORY = "ran out of memory"
    DIED = "died"


_ADVICE = {
    End.TIME_LIMIT: "Raise runtime in the profile.",
    End.MEMORY: "Raise mem_mb in the profile, or lower batch_size or the image size.",
    End.DIED: "Usually memory ran out. Lower batch_size or the image size, or on a cluster raise mem_mb.",
}
_ENDS = {f"it {end}": end for end in End}


@dataclass(frozen=True)
class Attempts:
    path: Path

    # The job's side

    def is_settled(self, key: str) -> bool:
        """Whether an earlier allocation finished a piece of work or recorded its error."""
        return f"settled {key}" in self._lines()

    def settle(self, key: str) -> None:
        self._note(f"settled {key}")

    @property
    def are_apart(self) -> bool:
        return _APART in self._lines()

    def part(self) -> None:
        """From now on nothing in the job takes turns. What its pieces lost together is held against none of them."""
        if not self.are_apart:
            self._note(_APART)

    def start(self, key: str, progress: object) -> None:
        start, is_under_way, ends = f"started {key} at {progress}", False, list[End]()
        for line in self._lines():
            if line == _APART:
                is_under_way, ends = False, []
            elif line in _ENDS and is_under_way and _ENDS[line] != End.INTERRUPTED:
                ends.append(_ENDS[line])
            is_under_way = line == start or (is_under_way and line not in _ENDS)
        if len(ends) >= TRIES_WITHOUT_PROGRESS:
            raise SabalError(f"its job {ends[-1]} twice without saving any progress. {_ADVICE[ends[-1]]}")
        self._note(start)

    def stop(self, is_out_of_time: bool) -> None:
        self._note(_OUT_OF_TIME if is_out_of_time else _STOPPED)

    # The controller's side

    @property
    def has_stopped(self) -> bool:
        return self._lines()[-1:] in ([_STOPPED], [_OUT_OF_TIME])

    @property
    def ends(self) -> list[End]:
        return [_ENDS[line] for line in self._lines() if line in _ENDS]

    def end(self, seen: End) -> End:
        """To a scheduler, a job that stopped in good order has died like any other that exits with an error."""
        if seen == End.DIED and self.has_stopped:
            seen = End.TIME_LIMIT if self._lines()[-1] == _OUT_OF_TIME else End.INTERRUPTED
        self._note(f"it {seen}")
        return seen

    @property
    def failures_to_start(self) -> int:
        """Of the latest allocations, those that failed before the job's script had noted anything."""
        lines = self._lines()
        noted = [number for number, line in enumerate(lines) if line not in _ENDS]
        return sum(_ENDS[line] != End.INTERRUPTED for line in lines[noted[-1] + 2 if noted else 0 :])

    def _lines(self) -> list[str]:
        return self.path.read_text(encoding="utf-8").splitlines() if self.path.exists() else []

    def _note(self, line: str) -> None:
        with self.path.open("a", encoding="utf-8") as file:
            print(line, file=file)
