"""How far a dataset's scores carry: to external sets, to each site or camera, and without look-alikes."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from sabal.config.measures import MEASURES
from sabal.data.packed import TEST, TRAIN, VAL, Pair
from sabal.files import write_csv
from sabal.records.evaluations import OtherEvaluation
from sabal.records.folders import RunFolder
from sabal.records.reports import ListedExternal, ListedLookAlikes, ReportPlan
from sabal.records.seals import intact, seal_of, sound
from sabal.records.storage import read_record
from sabal.records.work import Failure
from sabal.report.results import Experiment, mean_interval
from sabal.report.standings import Standings
from sabal.statistics.subgroups import Subgroup, subgroups

MOST_VALUES = 200
_SUSPECT = 0.4  # of a usual test image's distance from its nearest training image
_TELLING = 0.2  # of the way from chance to a perfect score


@dataclass(frozen=True)
class External:
    name: str
    experiment: str
    seeds: list[OtherEvaluation]

    def mean(self, measure: str) -> float:
        return fmean(each.scores.named(measure) for each in self.seeds)

    def interval(self, measure: str) -> tuple[float, float] | None:
        return mean_interval([each.scores for each in self.seeds], measure)


@dataclass(frozen=True)
class Column:
    name: str
    values: list[str]
    subgroups: list[Subgroup]  # none if it has too many values
    alone: float  # the task's fair score of guessing from it
    chance: float
    gives_label_away: bool


@dataclass(frozen=True)
class Checks:
    standings: Standings
    plan: ReportPlan

    @cached_property
    def externals(self) -> list[External]:
        seeds = defaultdict(list)
        for listed in self._listed:
            if _is_scored(listed):
                seeds[listed.name, listed.experiment].append(read_record(OtherEvaluation, listed.record))
        return [External(name, experiment, each) for (name, experiment), each in seeds.items()]

    @cached_property
    def columns(self) -> list[Column]:
        """By the answers of the first experiment's first seed."""
        data = self.standings.data
        if not self.standings.experiments or not (metadata := data.metadata()):
            return []
        test, others = data.rows(TEST), data.rows(TRAIN, VAL)
        task, chance, columns = self.standings.task, max(0, self.standings.chance(self.standings.task.fair)), []
        for name, cells in metadata.items():
            values, numbers = np.unique(cells, return_inverse=True)
            guesses = data.problem.guesses(numbers[others], data.labels[others], numbers[test])
            alone = self.standings.estimate(task.fair, data.problem, guesses)
            is_telling = alone.interval()[0] > chance and alone.value > chance + _TELLING * (1 - chance)
            each = self._subgroups(numbers[test]) if len(values) <= MOST_VALUES else []
            columns.append(Column(name, values.tolist(), each, float(alone.value), chance, bool(is_telling)))
        return columns

    def _subgroups(self, values: NDArray[np.int64]) -> list[Subgroup]:
        """The worst first."""
        data, measure = self.standings.data, self.standings.task.by_image
        problem, outputs = self.standings.ranked[0].first.on_test(data)
        labels, units = data.labels[data.rows(TEST)], data.units[data.rows(TEST)]
        found = subgroups(
            values,
            lambda own: problem.estimate(measure, labels[own], outputs[own], units[own]),
            lambda own: problem.chance_of_gap(labels, outputs, units, own),
        )
        return sorted(found, key=lambda each: MEASURES[measure].merit(each.score))

    @property
    def searched_by(self) -> ListedLookAlikes | None:
        listed = self.plan.look_alikes.get(self.standings.name)
        return listed if listed and intact(seal_of(listed.file)) else None

    @cached_property
    def look_alikes(self) -> list[Pair]:
        """A test image and a training image, most alike first."""
        if not self.searched_by:
            return []
        with np.load(self.searched_by.file) as found:
            return list(
                map(Pair, found["a"].tolist(), found["b"].tolist(), found["similarity"].astype(float).round(4).tolist())
            )

    @cached_property
    def suspects(self) -> list[Pair]:
        usual = 1 - self.look_alikes[len(self.look_alikes) // 2].similarity if self.look_alikes else 0
        return [pair for pair in self.look_alikes if 1 - pair.similarity < _SUSPECT * usual]

    def score_without_suspects(self, experiment: Experiment) -> float | None:
        data = self.standings.data
        kept: NDArray[np.bool_] = ~np.isin(data.rows(TEST), [pair.one for pair in self.suspects])
        return experiment.score_on(data, kept)

    def write_look_alikes(self, file: Path) -> None:
        files = self.standings.data.files()
        write_csv(file, ["a", "b", "similarity"], ((files[a], files[b], alike) for a, b, alike in self.look_alikes))

    def failures(self) -> list[str]:
        """Of the checks of models that did finish."""
        errors = {
            f"{each.dataset}/{each.experiment} on {each.name}": each.error
            for each in self._listed
            if intact(RunFolder(each.run).finish_seal) and not _is_scored(each)
        }
        listed = self.plan.look_alikes.get(self.standings.name)
        if listed and listed.error.exists():
            errors[f"look-alikes in {self.standings.name}"] = listed.error
        causes = {name: Failure.read(error) for name, error in errors.items()}
        return [
            f"{name}: {each.cause if each else 'it could not be fetched, or did not finish; see results/logs'}"
            for name, each in causes.items()
        ]

    def files(self) -> list[Path]:
        """That the page was made from."""
        searched = [self.searched_by.file] if self.searched_by else []
        return searched + [each.record for each in self._listed if _is_scored(each)]

    @property
    def _listed(self) -> list[ListedExternal]:
        return [each for each in self.plan.externals if each.dataset == self.standings.name]


def look_alikes_file(dataset: str) -> str:
    return f"look-alikes/{dataset}.csv"


def _is_scored(listed: ListedExternal) -> bool:
    model = intact(RunFolder(listed.run).finish_seal)
    return bool(model and sound(seal_of(listed.record), model.sha256))
