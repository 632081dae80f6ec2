"""Cutting a collection that is to be labelled into shards, each cached by what decides it."""

import os
import zlib
from dataclasses import dataclass
from pathlib import Path

from sabal.data.sources.listing import Stamp, state_of
from sabal.files import key_of
from sabal.planning.inputs import Inputs
from sabal.planning.runs import PlannedRun
from sabal.records.folders import LABELLED
from sabal.records.seals import seal_of
from sabal.records.work import Predict

_USUAL_SHARD = 1000
_LARGEST_SHARD = 4000


@dataclass(frozen=True)
class PlannedCollection:
    name: str
    run: PlannedRun | None  # None if its experiment has no model to give
    shards: list[Path]
    work: list[Predict]  # for the shards that are missing
    links: list[Path]


def plan_collection(inputs: Inputs, name: str, run: PlannedRun | None) -> PlannedCollection:
    if run is None:
        return PlannedCollection(name, None, [], [], [])
    root = Path(inputs.study.locate(inputs.study.config.predict[name].source))
    listing, code = inputs.listing(root, stamped=True), inputs.code.key_of("stages/predict.py")
    place = os.path.relpath(root.resolve(), inputs.study.document.path.parent.resolve())  # it may move with the study
    shards, work = [], []
    for part, files in enumerate(cut(listing.to_label()), 1):
        key = key_of([run.key, run.finishing, place, files, code])
        shards.append(shard := LABELLED / f"{key}.csv")
        if not (run.finished_sha256 and inputs.inspector.sound(seal_of(shard), run.finished_sha256)):
            work.append(
                Predict(
                    name=f"predict {name}, part {part}",
                    key=key,
                    output=seal_of(shard),
                    error=shard.with_suffix(".txt"),
                    needs=[run.key, run.finish_key],
                    run=run.folder.path,
                    root=root,
                    files=list(files),
                    files_state=state_of(files),
                    shard=shard,
                )
            )
    return PlannedCollection(name, run, shards, work, [root, *listing.links])


def cut(files: dict[str, Stamp]) -> list[dict[str, Stamp]]:
    """Where a shard ends depends on a file's name, not its position, so new files leave other shards as they are."""
    shards: list[dict[str, Stamp]] = [{}]
    for name, stamp in files.items():
        shards[-1][name] = stamp
        if zlib.crc32(ascii(name).encode()) % _USUAL_SHARD == 0 or len(shards[-1]) == _LARGEST_SHARD:
            shards.append({})
    return [shard for shard in shards if shard]
