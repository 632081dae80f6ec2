"""Joining the shards of each labelled collection into one table."""

import csv
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from sabal.errors import SabalError
from sabal.files import from_cell, replacing
from sabal.records.folders import RunFolder
from sabal.records.reports import ListedCollection
from sabal.records.seals import intact, seal_of, sound
from sabal.records.work import Failure


@dataclass(frozen=True)
class Labelled:
    name: str
    run: str
    counts: Counter[str]  # by predicted class, with unreadable files under ""

    @property
    def file(self) -> str:
        return table_of(self.name)


def table_of(collection: str) -> str:
    return f"predictions/{collection}.csv"


def join_shards(collection: ListedCollection, folder: Path) -> Labelled:
    name, run, shards = collection.name, collection.run, collection.shards
    if run is None:
        raise SabalError("it has no model, since its experiment failed")
    if not shards:
        raise SabalError("its folder holds no images")
    if not (model := intact(RunFolder(run.folder).finish_seal)):
        raise SabalError(f"its model, {run.name}, did not finish")
    for shard in shards:
        if not sound(seal_of(shard), model.sha256):
            failure = Failure.read(shard.with_suffix(".txt"))
            raise SabalError(failure.cause if failure else "a part of it did not finish; run again")
    counts: Counter[str] = Counter()
    with replacing(folder / table_of(name)) as partial, partial.open("w", newline="", encoding="utf-8") as table:
        writer = csv.writer(table)
        for shard in shards:
            with shard.open(newline="", encoding="utf-8") as part:
                header, *rows = csv.reader(part)
            writer.writerows(rows if counts else [header, *rows])
            counts.update(_kind_of(*row[1:3]) for row in rows)
    return Labelled(name, run.name, counts)


def _kind_of(predicted: str, confidence: str) -> str:
    if confidence:
        return from_cell(predicted) or "no label"
    return "given a number" if predicted else ""
