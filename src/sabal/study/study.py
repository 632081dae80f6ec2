"""A config that has been read and checked, as far as that is possible without the data."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sabal.errors import suggest
from sabal.study.catalogue import CATALOGUE
from sabal.study.config import Config
from sabal.study.recipes import DatasetFacts, fitted, with_overrides
from sabal.study.section import Mistake
from sabal.study.settings import Settings
from sabal.study.yaml_text import Document

_FROM_ENVIRONMENT = ("mirror", "cache", "image", "device")


@dataclass(frozen=True)
class Study:
    config: Config
    document: Document

    @classmethod
    def load(cls, path: Path, overrides: Mapping[str, Any] = {}) -> "Study":
        """`overrides` replace top-level values, as Snakemake's --config does."""
        document = Document(path.absolute())
        values = document.read()
        with _placing_mistakes(document):
            if not isinstance(values, dict):
                raise Mistake(message="expected the sections datasets: and experiments:")
            values |= overrides
            for key in _FROM_ENVIRONMENT:
                if values.get(key) is None and (default := os.environ.get(f"SABAL_{key.upper()}")):
                    values[key] = default
            study = cls(Config.checked(values), document)
        study._check()
        return study

    def locate(self, place: str) -> str:
        """A URL as it is, or a path made absolute from the config's folder."""
        return place if "://" in place else os.path.normpath(self.document.path.parent / Path(place).expanduser())

    @property
    def cache(self) -> Path:
        return Path(self.locate(self.config.cache)) if self.config.cache else Path("cache")

    def pairs(self) -> Iterator[tuple[str, str]]:
        """Each dataset's name with that of each experiment that runs on it."""
        for dataset in self.config.datasets:
            for name, experiment in self.config.experiments.items():
                if experiment.dataset is None or dataset in experiment.dataset:
                    yield dataset, name

    def settings(self, experiment: str, data: DatasetFacts | None = None) -> Settings:
        entry = self.config.experiments[experiment]
        with _placing_mistakes(self.document, "experiments", experiment):
            settings = with_overrides(entry.recipe, entry.overrides)
            if data is None:
                return settings
            if entry.flip and not data.flip:
                raise Mistake(
                    "flip",
                    message=f'dataset "{data.name}" is not marked as safe to mirror; '
                    "if a mirrored image keeps its label, give the dataset flip: true",
                )
            return fitted(settings, data)

    def preparation(self, dataset: str) -> dict[str, Any]:
        """The settings that decide a dataset's packed content, with every default filled in."""
        entry = self.config.datasets[dataset]
        built_in = CATALOGUE[entry.source]
        return {
            "source": entry.source,
            "classes": [name for name in built_in.classes if name in (entry.classes or built_in.classes)],
            "val": built_in.val if entry.split.val is None else entry.split.val,
            "seed": entry.split.seed,
        }

    def may_flip(self, dataset: str) -> bool:
        entry = self.config.datasets[dataset]
        return CATALOGUE[entry.source].flip if entry.flip is None else entry.flip

    def _check(self) -> None:
        datasets = self.config.datasets
        expected = {name: self._check_dataset(name) for name in datasets}
        for name, experiment in self.config.experiments.items():
            for dataset in experiment.dataset or ():
                if dataset not in datasets:
                    message = f'"{dataset}" is not under datasets; {suggest(dataset, datasets)}'
                    raise self.document.mistake(("experiments", name, "dataset"), message)
        for dataset, name in self.pairs():
            self.settings(name, expected[dataset])

    def _check_dataset(self, name: str) -> DatasetFacts:
        entry = self.config.datasets[name]
        with _placing_mistakes(self.document, "datasets", name):
            if entry.source not in CATALOGUE:
                message = f'unknown dataset "{entry.source}"; {suggest(entry.source, CATALOGUE)}'
                raise Mistake("source", message=message)
            built_in = CATALOGUE[entry.source]
            for label in entry.classes or ():
                if label not in built_in.classes:
                    raise Mistake("classes", message=f'unknown class "{label}"; {suggest(label, built_in.classes)}')
            if entry.classes and len(entry.classes) < 2:
                raise Mistake("classes", message="a classifier needs two classes or more, like [a, b]")
        preparation = self.preparation(name)
        classes = len(preparation["classes"])
        images = built_in.train_per_class * classes
        val = round(images * preparation["val"])
        return DatasetFacts(name, classes, built_in.shape, images - val, val, 0, self.may_flip(name))


@contextmanager
def _placing_mistakes(document: Document, *place: str) -> Iterator[None]:
    try:
        yield
    except Mistake as mistake:
        raise document.mistake((*place, *mistake.place), str(mistake)) from None
