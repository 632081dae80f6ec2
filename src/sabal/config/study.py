"""A config that has been read and checked, as far as that is possible without the data."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from sabal.config.catalogue import CATALOGUE
from sabal.config.checks import check
from sabal.config.grid import applied, combinations
from sabal.config.own_code import OwnCode
from sabal.config.recipes import AUTO, DatasetFacts, fitted, with_overrides
from sabal.config.schema import Classes, Config, Experiment, Labels, SourceEntry, new_names
from sabal.config.settings import OWN_ROLES, Settings, is_own
from sabal.config.tasks import SINGLE_LABEL, TASKS, Task
from sabal.config.yaml_text import Document
from sabal.errors import ConfigError, SabalError, suggest

MACHINE_SETTINGS = ("mirror", "cache", "image", "device")  # the environment gives their defaults


@dataclass(frozen=True)
class Trial:
    """One combination of a grid's values."""

    experiment: str
    number: int
    values: dict[str, Any]
    entry: Experiment  # with the values in place
    is_candidate: bool = False  # whether it is one of several that `auto` chooses from
    leaves_out: tuple[int, int] | None = None  # this fold of so many, of the training images


@dataclass(frozen=True)
class Packing:
    """The settings that decide a dataset's packed content."""

    built_in: str | None = None
    size: list[int] | None = None
    classes: Classes | None = None
    labels: Labels | None = None
    val: float | None = None
    test: float | None = None
    seed: int = 0
    channels: list[int] | None = None
    exclude: list[str] | None = None
    group_from_name: str | None = None
    task: str = SINGLE_LABEL
    likely_labels: list[str] | None = None  # a model's classes, whose columns are taken if a table has them

    def renaming(self, classes: Sequence[str]) -> dict[str, str]:
        """Those of a built-in dataset's `classes` that are kept, in its order, with their new names."""
        names = new_names(self.classes or list(classes))
        return {name: names[name] for name in classes if name in names}

    @property
    def tables(self) -> tuple[Path, ...]:
        return tuple(map(Path, self.labels.file)) if self.labels else ()


@dataclass(frozen=True)
class Study:
    config: Config
    document: Document
    overrides: Mapping[str, Any]
    only: list[str]  # the experiments to run, if not all

    @classmethod
    def load(cls, path: Path, overrides: Mapping[str, Any] = {}) -> "Study":
        """`overrides` replace top-level values, as Snakemake's --config does. `only` among them is --only."""
        overrides = dict(overrides)
        only = overrides.pop("only", [])
        document = Document(path.absolute())
        values = document.read()
        with document.placing_mistakes():
            if not isinstance(values, dict):
                raise ConfigError(message="expected the sections datasets: and experiments:")
            values |= overrides
            for key in MACHINE_SETTINGS:
                if values.get(key) is None and (default := os.environ.get(f"SABAL_{key.upper()}")):
                    values[key] = default
            study = cls(
                Config.checked(values), document, overrides, list(map(str, only if isinstance(only, list) else [only]))
            )
            check(study)
        for name in study.only:
            if name not in study.config.experiments:
                raise SabalError(f'--only: "{name}" is not an experiment; {suggest(name, study.config.experiments)}')
        return study

    def locate(self, place: str) -> str:
        """A URL as it is, or a path made absolute from the config's folder."""
        return place if "://" in place else os.path.normpath(self.document.path.parent / os.path.expanduser(place))  # noqa: PTH111

    @property
    def cache(self) -> Path:
        return Path(self.locate(self.config.cache)) if self.config.cache else Path("cache")

    @property
    def mirror(self) -> str | None:
        return self.locate(self.config.mirror).rstrip("/") if self.config.mirror else None

    def is_asked_for(self, experiment: str) -> bool:
        return not self.only or experiment in self.only

    def pairs(self) -> Iterator[tuple[str, str]]:
        """Each dataset's name with that of each experiment that runs on it."""
        for dataset in self.config.datasets:
            for name, experiment in self.config.experiments.items():
                if experiment.dataset is None or dataset in experiment.dataset:
                    yield dataset, name

    @property
    def run_count(self) -> int:
        return len(self.config.seeds) * sum(self.config.experiments[name].runs_per_seed for _, name in self.pairs())

    @cached_property
    def trials(self) -> dict[str, list[Trial]]:
        """By experiment. One without a grid has one. Those of `auto` depend on its dataset, and are not here."""
        trials: dict[str, list[Trial]] = {name: [] for name in self.config.experiments}
        for name, entry in self.config.experiments.items():
            for number, values in enumerate(() if entry.recipe == AUTO else combinations(entry.grid), 1):
                with self.placing_mistakes_of(name):
                    varied = Experiment.checked(applied(values, entry.overrides) | {"recipe": entry.recipe})
                trials[name].append(Trial(name, number, values, entry.model_copy(update=varied.overrides)))
        return trials

    def as_written(self, experiment: str) -> Trial:
        return Trial(experiment, 1, {}, self.config.experiments[experiment])

    def task_of(self, dataset: str) -> Task:
        return TASKS[self.config.datasets[dataset].task]

    def select_by(self, dataset: str, experiment: str | None = None) -> str:
        """In a study of several tasks, a score in the config applies to the datasets that have it."""
        task, own = self.task_of(dataset), self.config.experiments[experiment].select_by if experiment else None
        return next((name for name in (own, self.config.select_by) if name and name in task.measures), task.select_by)

    def settings(self, trial: Trial, data: DatasetFacts | None = None) -> Settings:
        entry = trial.entry
        with self.placing_mistakes_of(trial.experiment):
            if entry.grid and not entry.folds and not entry.holdout:
                raise ConfigError("holdout", message="a grid is judged on validation images; remove this, or add folds")
            overrides = (TASKS[data.task].defaults if data else {}) | entry.overrides
            settings = with_overrides(entry.recipe, overrides | ({"holdout": True} if entry.is_search else {}))
            if entry.threshold and not settings.holdout and not self.config.experiments[trial.experiment].folds:
                raise ConfigError("threshold", message="a threshold is set on validation images; add holdout: true")
            if data is None:
                return settings
            aim = self.config.experiments[trial.experiment].threshold
            if aim and aim.label not in data.classes:
                message = f'dataset "{data.name}" has no class "{aim.label}"; {suggest(aim.label, data.classes)}'
                raise ConfigError("threshold", "class", message=message)
            if entry.grid and not entry.folds and not data.val_images:
                message = f'dataset "{data.name}" has no validation images to judge it on; add folds: 5'
                raise ConfigError("grid", message=message)
            for setting, needed in (("flip", "true"), ("flip_vertical", "any")):
                if getattr(entry, setting) and setting not in data.flips:
                    raise ConfigError(
                        setting,
                        message=f'dataset "{data.name}" is not marked as safe to mirror; '
                        f"if such an image keeps its label, give the dataset flip: {needed}",
                    )
            return fitted(entry.recipe, settings, data.in_folds(entry.folds))

    def own_code(self, trial: Trial) -> dict[str, OwnCode]:
        """By the settings in which the trial names code of the user's."""
        found = {}
        for role in OWN_ROLES:
            if is_own(reference := getattr(trial.entry, role)):
                file, _, name = reference.rpartition(":")
                with self.placing_mistakes_of(trial.experiment):
                    try:
                        found[role] = self._read_own_code(Path(self.locate(file)), name)
                    except SabalError as error:
                        raise ConfigError(role, message=str(error)) from None
        return found

    @cached_property
    def _read_own_code(self) -> Callable[[Path, str], OwnCode]:
        return cache(OwnCode.read)

    @contextmanager
    def placing_mistakes_of(self, experiment: str) -> Iterator[None]:
        """A mistake in a setting that the grid varies is placed in the grid."""
        try:
            yield
        except ConfigError as mistake:
            place, axes = mistake.place, self.config.experiments[experiment].grid
            in_grid = place[0] in axes or ".".join(map(str, place[:2])) in axes
            above = ("experiments", experiment, "grid") if in_grid else ("experiments", experiment)
            raise self.document.mistake((*above, *place), str(mistake)) from None

    def packing(self, dataset: str) -> Packing:
        entry = self.config.datasets[dataset]
        split, built_in = entry.split, CATALOGUE.get(entry.source)
        val = built_in.val if built_in and split.val is None else split.val
        chosen = replace(self.packing_of(entry), task=entry.task)
        return replace(chosen, size=entry.size, channels=entry.channels, val=val, test=split.test, seed=split.seed)

    def packing_of(self, entry: SourceEntry) -> Packing:
        """As far as it says which images there are, and with which labels."""
        if built_in := CATALOGUE.get(entry.source):
            classes = entry.classes or list(built_in.classes)
            if isinstance(classes, list):
                classes = [name for name in built_in.classes if name in classes]
            return Packing(entry.source, classes=classes)
        labels = entry.labels and entry.labels.model_copy(update={"file": list(map(self.locate, entry.labels.file))})
        return Packing(
            classes=entry.classes, labels=labels, exclude=entry.exclude, group_from_name=entry.group_from_name
        )

    def safe_flips(self, dataset: str) -> tuple[str, ...]:
        """The settings that mirror an image of this dataset without changing its label."""
        entry = self.config.datasets[dataset]
        flip = entry.source in CATALOGUE and CATALOGUE[entry.source].flip if entry.flip is None else entry.flip
        return ("flip", "flip_vertical") if flip == "any" else ("flip",) if flip else ()

    def labelled_by(self, collection: str) -> tuple[str, str]:
        """The dataset and experiment whose model labels a `predict` entry."""
        entry = self.config.predict[collection]
        return entry.dataset or self.datasets_of(entry.experiment)[0], entry.experiment

    def datasets_of(self, experiment: str) -> list[str]:
        return [dataset for dataset, name in self.pairs() if name == experiment]
