"""What packing and scoring need to know of a kind of label before there are targets."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from sabal.config.schema import Classes
from sabal.data.sources.items import Findings, Item
from sabal.data.sources.tables import Table
from sabal.errors import SabalError
from sabal.problems.problem import Label
from sabal.records.datasets import Counts

MOST_CLASSES = 10_000


class Reading(NamedTuple):
    labels: Sequence[Label | None]  # for each row; None where it has none
    notes: Sequence[str] = ()


class Reader(ABC):
    @abstractmethod
    def read(self, table: Table, columns: list[int], has_classes: bool) -> Reading:
        """`has_classes` is whether the config lists them."""

    def merged(self, first: Label, second: Label) -> Label | None:
        """Of two rows for one image. None if they contradict each other."""
        return first if first == second else None

    @abstractmethod
    def chosen(self, items: list[Item], classes: Classes | None, findings: Findings) -> list[Item]:
        """With one spelling for each label, and what the config keeps of them."""

    @abstractmethod
    def classes(self, items: list[Item], findings: Findings) -> list[str]:
        """Refuses labels from which nothing can be learnt."""

    @abstractmethod
    def matched(self, items: list[Item], classes: list[str]) -> tuple[list[Item], Counter[str]]:
        """The items that a model of those classes can be scored on, in its spelling, and the labels that are new."""

    @abstractmethod
    def described(self, classes: list[str], items: list[Item]) -> str:
        """What follows "100 images"."""

    def notes(self, classes: list[str], counts: Counts) -> list[str]:
        """On what the splits have made of them."""
        return []


def require_few(classes: list[str]) -> None:
    if len(classes) > MOST_CLASSES:
        raise SabalError(
            f"it has {len(classes):,} classes, and sabal's limit is {MOST_CLASSES:,}; are these the labels?"
        )


def empty_column(table: Table, column: int) -> SabalError:
    return SabalError(
        f'{table.name}: the column "{table.header[column]}" is empty; fill it in, or name another as labels.label'
    )
