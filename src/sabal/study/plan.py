"""The datasets and runs that a study asks for, each named by a hash of what decides it."""

from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from sabal.files import key_of, read_json
from sabal.study.catalogue import CATALOGUE
from sabal.study.code import Code
from sabal.study.folders import DataFolder, RunFolder
from sabal.study.recipes import DatasetFacts
from sabal.study.study import Study

RESULTS = Path("results")


@dataclass(frozen=True)
class PlannedDataset:
    preparation: dict[str, Any]
    pointer: Path  # named by the source and its settings; holds the name of the packed content

    def packed(self) -> DataFolder | None:
        try:
            folder = DataFolder(self.pointer.parents[1] / "data" / read_json(self.pointer))
        except (OSError, ValueError):
            return None
        return folder if folder.is_complete() else None


@dataclass(frozen=True)
class PlannedRun:
    dataset: str
    experiment: str
    seed: int
    recipe: str
    data: DataFolder
    facts: DatasetFacts
    identity: dict[str, Any]

    @property
    def name(self) -> str:
        return f"{self.dataset}/{self.experiment}/seed-{self.seed}"

    @cached_property
    def folder(self) -> RunFolder:
        return RunFolder(RESULTS / "runs" / key_of(self.identity))


def plan_datasets(study: Study, code: Code) -> dict[str, PlannedDataset]:
    """Those that some experiment uses."""
    sources = code.used_by("sabal.data.preprocess")
    planned = {}
    for name in dict.fromkeys(dataset for dataset, _ in study.pairs()):
        preparation = study.preparation(name)
        key = key_of([preparation, asdict(CATALOGUE[preparation["source"]]), sources])
        planned[name] = PlannedDataset(preparation, study.cache / "listings" / f"{key}.json")
    return planned


def plan_runs(study: Study, code: Code, packed: dict[str, DataFolder]) -> list[PlannedRun]:
    shared = {"code": code.used_by("sabal.training.run"), "pins": code.pins()}
    runs = []
    for dataset, experiment in study.pairs():
        if dataset not in packed:
            continue
        about = read_json(packed[dataset].description)
        facts = DatasetFacts(
            name=dataset,
            classes=len(about["classes"]),
            shape=tuple(about["shape"]),
            train_images=sum(about["counts"]["train"]),
            val_images=sum(about["counts"]["val"]),
            test_images=sum(about["counts"]["test"]),
            flip=study.may_flip(dataset),
        )
        identity = {"settings": study.settings(experiment, facts).model_dump(), "data": about["content"]} | shared
        recipe = study.config.experiments[experiment].recipe
        runs += [
            PlannedRun(dataset, experiment, seed, recipe, packed[dataset], facts, identity | {"seed": seed})
            for seed in study.config.seeds
        ]
    return runs
