"""A config that has been read and checked, as far as that is possible without the data."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from sabal.errors import ConfigError, SabalError, suggest
from sabal.study.catalogue import CATALOGUE
from sabal.study.config import Config, Experiment
from sabal.study.folders import RESULTS
from sabal.study.grid import applied, combinations
from sabal.study.listing import check_source_file
from sabal.study.own_code import OwnCode
from sabal.study.recipes import DatasetFacts, fitted, with_overrides
from sabal.study.settings import PRETRAINED, Settings, is_own
from sabal.study.yaml_text import Document

MOST_RUNS = 5_000
MACHINE_SETTINGS = ("mirror", "cache", "image", "device")  # the environment gives their defaults


@dataclass(frozen=True)
class Trial:
    """One combination of a grid's values."""

    experiment: str
    number: int
    values: dict[str, Any]
    entry: Experiment  # with the values in place


@dataclass(frozen=True)
class Study:
    config: Config
    document: Document
    overrides: Mapping[str, Any]

    @classmethod
    def load(cls, path: Path, overrides: Mapping[str, Any] = {}) -> "Study":
        """`overrides` replace top-level values, as Snakemake's --config does."""
        document = Document(path.absolute())
        values = document.read()
        with _placing_mistakes(document):
            if not isinstance(values, dict):
                raise ConfigError(message="expected the sections datasets: and experiments:")
            values |= overrides
            for key in MACHINE_SETTINGS:
                if values.get(key) is None and (default := os.environ.get(f"SABAL_{key.upper()}")):
                    values[key] = default
            study = cls(Config.checked(values), document, overrides)
            study._check()
        return study

    def locate(self, place: str) -> str:
        """A URL as it is, or a path made absolute from the config's folder."""
        return place if "://" in place else os.path.normpath(self.document.path.parent / os.path.expanduser(place))  # noqa: PTH111

    @property
    def cache(self) -> Path:
        return Path(self.locate(self.config.cache)) if self.config.cache else Path("cache")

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
        """By experiment. One without a grid has one."""
        trials: dict[str, list[Trial]] = {name: [] for name in self.config.experiments}
        for name, entry in self.config.experiments.items():
            for number, values in enumerate(combinations(entry.grid), 1):
                with self._placing_mistakes_of(name):
                    varied = Experiment.checked(applied(values, entry.overrides) | {"recipe": entry.recipe})
                trials[name].append(Trial(name, number, values, entry.model_copy(update=varied.overrides)))
        return trials

    def select_by(self, experiment: str) -> str:
        return self.config.experiments[experiment].select_by or self.config.select_by

    def settings(self, trial: Trial, data: DatasetFacts | None = None) -> Settings:
        entry = trial.entry
        with self._placing_mistakes_of(trial.experiment):
            if entry.grid and not entry.folds and not entry.holdout:
                raise ConfigError("holdout", message="a grid is judged on validation images; remove this, or add folds")
            settings = with_overrides(entry.recipe, entry.overrides | ({"holdout": True} if entry.is_search else {}))
            if data is None:
                return settings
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
        """Under `model` and `loss`, where the trial names one of the user's."""
        found = {}
        for role in ("model", "loss"):
            if is_own(reference := getattr(trial.entry, role)):
                file, _, name = reference.rpartition(":")
                with self._placing_mistakes_of(trial.experiment):
                    try:
                        found[role] = self._read_own_code(Path(self.locate(file)), name)
                    except SabalError as error:
                        raise ConfigError(role, message=str(error)) from None
        return found

    @cached_property
    def _read_own_code(self) -> Callable[[Path, str], OwnCode]:
        return cache(OwnCode.read)

    @contextmanager
    def _placing_mistakes_of(self, experiment: str) -> Iterator[None]:
        """A mistake in a setting that the grid varies is placed in the grid."""
        try:
            yield
        except ConfigError as mistake:
            place, axes = mistake.place, self.config.experiments[experiment].grid
            in_grid = place[0] in axes or ".".join(map(str, place[:2])) in axes
            raise self.document.mistake(
                ("experiments", experiment, *["grid"] * in_grid, *place), str(mistake)
            ) from None

    def preparation(self, dataset: str) -> dict[str, Any]:
        """The settings that decide a dataset's packed content."""
        entry = self.config.datasets[dataset]
        wanted = {"source": entry.source, "size": entry.size} | entry.split.model_dump()
        if built_in := CATALOGUE.get(entry.source):
            classes = [name for name in built_in.classes if name in (entry.classes or built_in.classes)]
            return wanted | {"classes": classes, "val": built_in.val if entry.split.val is None else entry.split.val}
        labels = entry.labels and entry.labels.model_dump() | {"file": self.locate(entry.labels.file)}
        return wanted | {"source": "own", "classes": entry.classes, "labels": labels}

    def safe_flips(self, dataset: str) -> tuple[str, ...]:
        """The settings that mirror an image of this dataset without changing its label."""
        entry = self.config.datasets[dataset]
        flip = entry.source in CATALOGUE and CATALOGUE[entry.source].flip if entry.flip is None else entry.flip
        return ("flip", "flip_vertical") if flip == "any" else ("flip",) if flip else ()

    def labelled_by(self, collection: str) -> tuple[str, str]:
        """The dataset and experiment whose model labels a `predict` entry."""
        entry = self.config.predict[collection]
        _require_entry(entry.experiment, "experiments", self.config.experiments, "predict", collection, "experiment")
        datasets = [dataset for dataset, experiment in self.pairs() if experiment == entry.experiment]
        if entry.dataset not in datasets and (entry.dataset or len(datasets) > 1):
            message = f"say which of the experiment's models to use; choose from {', '.join(datasets)}"
            raise ConfigError("predict", collection, "dataset", message=message)
        return entry.dataset or datasets[0], entry.experiment

    def _check(self) -> None:
        datasets = self.config.datasets
        expected = {}
        for name, entry in datasets.items():
            with _placing_mistakes(self.document, "datasets", name):
                if entry.classes and len(entry.classes) < 2:
                    raise ConfigError("classes", message="a classifier needs two classes or more, like [a, b]")
                if entry.source in CATALOGUE:
                    expected[name] = self._check_built_in(name)
                else:
                    self._check_own(name)
        for name, experiment in self.config.experiments.items():
            for dataset in experiment.dataset or ():
                _require_entry(dataset, "datasets", datasets, "experiments", name, "dataset")
        if self.config.baseline:
            _require_entry(self.config.baseline, "experiments", self.config.experiments, "baseline")
        if self.run_count > MOST_RUNS:
            raise ConfigError(
                "experiments",
                message=f"with its datasets, grids, folds and seeds this study has {self.run_count:,} runs, "
                f"and sabal's limit is {MOST_RUNS:,}; try fewer values, or fewer seeds until the settings are chosen",
            )
        for dataset, name in self.pairs():
            for trial in self.trials[name]:
                self.own_code(trial)
                if (weights := self.settings(trial, expected.get(dataset)).weights) and weights != PRETRAINED:
                    with self._placing_mistakes_of(name):
                        self._require_file(weights, "weights")
        for name, collection in self.config.predict.items():
            self.labelled_by(name)
            self._check_folder(Path(self.locate(collection.source)), "predict", name, "source")

    def _check_built_in(self, name: str) -> DatasetFacts:
        entry = self.config.datasets[name]
        built_in = CATALOGUE[entry.source]
        for label in entry.classes or ():
            if label not in built_in.classes:
                raise ConfigError("classes", message=f'unknown class "{label}"; {suggest(label, built_in.classes)}')
        if entry.labels:
            raise ConfigError("labels", message=f"{entry.source} is built in; for your folder, write ./{entry.source}")
        if entry.split.test is not None:
            raise ConfigError("split", "test", message=f"{entry.source} has test images of its own; remove this")
        preparation = self.preparation(name)
        images = built_in.train_per_class * len(preparation["classes"])
        val = round(images * preparation["val"])
        return DatasetFacts(name, preparation["classes"], built_in.shape, images - val, val, 0, self.safe_flips(name))

    def _check_own(self, name: str) -> None:
        entry = self.config.datasets[name]
        if entry.labels:
            self._require_file(entry.labels.file, "labels", "file")
            if entry.source.lower().endswith(".npz"):
                raise ConfigError("labels", message="a .npz file has labels of its own; remove this")
        if "://" in entry.source:
            if not entry.source.startswith(("http://", "https://")):
                raise ConfigError("source", message="expected a path, or an address that starts with http")
            return
        path = Path(self.locate(entry.source))
        if not path.exists() and "/" not in entry.source:
            near = [*CATALOGUE, *(other.name for other in path.parent.iterdir() if other.name[0] != ".")]
            message = f'unknown dataset "{entry.source}", and there is no {path}; {suggest(entry.source, near)}'
            raise ConfigError("source", message=message)
        if not path.is_file():
            self._check_folder(path, "source")
        else:
            check_source_file(path)

    def _check_folder(self, folder: Path, *place: str) -> None:
        if not folder.is_dir():
            raise ConfigError(*place, message=f"there is no folder {folder}")
        if any(own.resolve().is_relative_to(folder.resolve()) for own in (RESULTS, self.cache)):
            message = f"sabal would write into {folder}; put the images in a folder of their own"
            raise ConfigError(*place, message=message)

    def _require_file(self, path: str, *place: str) -> None:
        if not Path(self.locate(path)).is_file():
            raise ConfigError(*place, message=f"there is no file {self.locate(path)}")


def _require_entry(name: str, section: str, entries: Mapping[str, Any], *place: str) -> None:
    if name not in entries:
        raise ConfigError(*place, message=f'"{name}" is not under {section}; {suggest(name, entries)}')


@contextmanager
def _placing_mistakes(document: Document, *place: str) -> Iterator[None]:
    try:
        yield
    except ConfigError as mistake:
        raise document.mistake((*place, *mistake.place), str(mistake)) from None
