"""Cutting a collection that is to be labelled into shards, each cached by what decides it."""

import zlib
from dataclasses import dataclass
from pathlib import Path

from sabal.files import key_of
from sabal.planning.code import Code
from sabal.data.sources.listing import Stamp, list_folder
from sabal.planning.runs import PlannedRun
from sabal.config.study import Study

_USUAL_SHARD = 1000
_LARGEST_SHARD = 4000


@dataclass(frozen=True)
class Collection:
    name: str
    root: Path
    run: PlannedRun
    shards: dict[Path, list[str]]  # the files that each shard's result covers
    links: list[Path]


def plan_collections(study: Study, code: Code, runs: list[PlannedRun]) -> list[Collection]:
    """Each is labelled by the first of its experiment's `runs`, and its shards are kept beside that model."""
    collections = []
    for name, entry in study.config.predict.items():
        pair = study.labelled_by(name)
        if run := next((run for run in runs if (run.dataset, run.experiment) == pair), None):
            root = Path(study.locate(entry.source))
            listing, sources = list_folder(root, stamped=True), code.used_by("sabal.stages.predict")
            shards = {
                run.folder.labelled / f"{key_of([shard, sources])}.csv": list(shard) for shard in cut(listing.images)
            }
            collections.append(Collection(name, root, run, shards, listing.links))
    return collections


def cut(files: dict[str, Stamp]) -> list[dict[str, Stamp]]:
    """Where a shard ends depends on a file's name, not its position, so new files leave other shards as they are."""
    shards: list[dict[str, Stamp]] = [{}]
    for name, stamp in files.items():
        shards[-1][name] = stamp
        if zlib.crc32(ascii(name).encode()) % _USUAL_SHARD == 0 or len(shards[-1]) == _LARGEST_SHARD:
            shards.append({})
    return [shard for shard in shards if shard]
