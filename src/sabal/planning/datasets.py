"""The datasets that a study asks for, each named by a hash of its source's listing and its settings."""

from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from sabal.files import key_of, read_json
from sabal.config.catalogue import CATALOGUE
from sabal.planning.code import Code
from sabal.records.folders import DataFolder
from sabal.data.sources.listing import list_folder, stamp
from sabal.config.study import Study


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


def plan_datasets(study: Study, code: Code) -> dict[str, PlannedDataset]:
    """Those that some experiment uses. This lists the user's files, and opens none."""
    sources = code.used_by("sabal.stages.preprocess")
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
            listing = listing_of(source, stamped=True)
            state += [str(source), listing.images, listing.folders, listing.other_suffixes]
            reads += [source, *listing.links]
        else:
            state += [str(source), stamp(source)]
            reads.append(source)
        pointer = study.cache / "listings" / f"{key_of([preparation, state, sources])}.json"
        planned[name] = PlannedDataset(preparation, source, download, pointer, reads)
    return planned
