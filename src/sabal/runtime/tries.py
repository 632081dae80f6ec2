"""Which work has failed for good in this invocation, and which is worth planning again."""

from collections import Counter

from sabal.files import wait_for
from sabal.records.work import Failure, Report, Work

_UNEXPLAINED = Failure("it did not finish, and could not record why; is the disk full? See results/logs", tries=2)
_KEEPS_VANISHING = Failure("its files keep being deleted or changed; see results/logs", tries=10)


class Tries:
    def __init__(self, on_cluster: bool) -> None:
        self._on_cluster = on_cluster
        self._counts: Counter[str] = Counter()
        self.failed: dict[str, Failure] = {}

    def hear(self, given: list[Work]) -> bool:
        """Of work whose jobs have ended. True if some found its input changed or gone, and deserves another plan."""
        if self._on_cluster:
            wait_for(lambda: _have_answered(given))
        failures = {work.key: failure for work in given if (failure := Failure.read(work.error))}
        for work in given:
            if work.key in failures or not failures.keys() & set(work.needs):
                self._counts[work.key] += 1
                failure = failures.get(work.key) or _without_a_word(work)
                if self._counts[work.key] >= failure.tries:
                    self.failed[work.key] = failure
        return bool(failures.keys() - self.failed.keys())


def _without_a_word(work: Work) -> Failure:
    """What to say of it, should it turn out not to be done."""
    if work.output.exists():
        return _KEEPS_VANISHING
    return Failure("it lists failures, and so is not cached") if isinstance(work, Report) else _UNEXPLAINED


def _have_answered(given: list[Work]) -> bool:
    """Work whose needs have failed does nothing, and leaves no word of its own. Publishing waits for a report."""
    failed = {work.key for work in given if Failure.read(work.error)}
    return all(
        isinstance(work, Report) or work.output.exists() or failed.intersection([work.key, *work.needs])
        for work in given
    )
