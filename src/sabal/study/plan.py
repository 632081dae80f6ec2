"""The datasets and runs that a study asks for, each named by a hash of what decides it."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from sabal.files import file_sha256, key_of, read_json
from sabal.study.architectures import is_from_library
from sabal.study.catalogue import CATALOGUE
from sabal.study.code import Code
from sabal.study.folders import RESULTS, DataFolder, RunFolder
from sabal.study.listing import list_folder, stamp
from sabal.study.own_code import OwnCode
from sabal.study.recipes import DatasetFacts
from sabal.study.settings import PRETRAINED, Settings
from sabal.study.study import Study


@dataclass(frozen=True)
class PlannedDataset:
    preparation: dict[str, Any]
    source: Path  # what the preprocess stage reads
    download: str | None  # the built-in dataset or the URL that is fetched to there first
    pointer: Path  # named by the source's listing and its settings; holds the name of the packed content
    reads: list[Path] = field(default_factory=list)

    def packed(self) -> DataFolder | None:
        try:
            folder = DataFolder(self.pointer.parents[1] / "data" / read_json(self.pointer))
        except (OSError, ValueError):
            return None
        return folder if folder.is_complete() else None


@dataclass(frozen=True)
class PlannedWeights:
    """What the download stage settles for a network: that its name exists, and a copy of any starting weights."""

    model: str
    source: str | None  # PRETRAINED, a file's path, or nothing
    sha256: str | None
    file: Path


@dataclass(frozen=True)
class PlannedRun:
    dataset: str
    experiment: str
    seed: int
    recipe: str
    data: DataFolder
    facts: DatasetFacts
    settings: Settings
    identity: dict[str, Any]
    own_code: dict[str, OwnCode]
    weights: PlannedWeights | None

    @property
    def name(self) -> str:
        return f"{self.dataset}/{self.experiment}/seed-{self.seed}"

    @cached_property
    def folder(self) -> RunFolder:
        return RunFolder(RESULTS / "runs" / key_of(self.identity))


def plan_datasets(study: Study, code: Code) -> dict[str, PlannedDataset]:
    """Those that some experiment uses. This lists the user's files, and opens none."""
    sources = code.used_by("sabal.data.preprocess")
    listing_of = cache(list_folder)
    planned = {}
    for name in dict.fromkeys(dataset for dataset, _ in study.pairs()):
        preparation, given = study.preparation(name), study.config.datasets[name].source
        reads = [Path(preparation["labels"]["file"])] if preparation.get("labels") else []
        state: list[Any] = [stamp(table) for table in reads]
        download = given if given in CATALOGUE or "://" in given else None
        if given in CATALOGUE:
            source = study.cache / "downloads" / given
            state.append(asdict(CATALOGUE[given]))
        elif download:
            kind = "npz" if urlsplit(given).path.lower().endswith(".npz") else "archive"
            source = study.cache / "downloads" / key_of(given) / f"download.{kind}"
            state.append(given)
        elif (source := Path(study.locate(given))).is_dir():
            listing = listing_of(source)
            state += [str(source), listing.images, listing.folders, listing.other_suffixes]
            reads += [source, *listing.links]
        else:
            state += [str(source), stamp(source)]
            reads.append(source)
        pointer = study.cache / "listings" / f"{key_of([preparation, state, sources])}.json"
        planned[name] = PlannedDataset(preparation, source, download, pointer, reads)
    return planned


def plan_runs(study: Study, code: Code, packed: dict[str, DataFolder]) -> list[PlannedRun]:
    training, pins = code.used_by("sabal.training.run"), code.pins()
    own_code_of, sha256_of = cache(study.own_code), cache(file_sha256)
    runs = []
    for dataset, experiment in study.pairs():
        if dataset not in packed:
            continue
        data = packed[dataset]
        about = read_json(data.description)
        train, val, test = map(sum, about["counts"].values())
        facts = DatasetFacts(
            dataset, about["classes"], tuple(about["shape"]), train, val, test, study.safe_flips(dataset)
        )
        settings, own = study.settings(experiment, facts), own_code_of(experiment)
        weights = _plan_weights(study, settings, pins, sha256_of)

        # In a key, a file stands for its content and not for its place.
        resolved = settings.model_dump() | {role: each.reference for role, each in own.items()}
        if weights and weights.sha256:
            resolved["weights"] = f"sha256:{weights.sha256}"
        sources = training | {f"{name} ({role})": key for role in own for name, key in own[role].hashes().items()}
        identity = {"settings": resolved, "data": about["content"], "code": sources, "pins": pins}
        recipe = study.config.experiments[experiment].recipe
        runs += [
            PlannedRun(
                dataset, experiment, seed, recipe, data, facts, settings, identity | {"seed": seed}, own, weights
            )
            for seed in study.config.seeds
        ]
    return runs


def _plan_weights(
    study: Study, settings: Settings, pins: dict[str, str], sha256_of: Callable[[Path], str]
) -> PlannedWeights | None:
    source, sha256 = settings.weights, None
    if source is None and not is_from_library(settings.model):
        return None
    if source and source != PRETRAINED:
        source = study.locate(source)
        sha256 = sha256_of(Path(source))
    key = key_of([settings.model, sha256 or source, pins])
    return PlannedWeights(settings.model, source, sha256, study.cache / "weights" / f"{key}.safetensors")
