"""Joining the shards of each labelled collection into one table."""

import csv
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sabal.errors import SabalError
from sabal.files import replacing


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


def join_shards(name: str, entry: dict[str, Any] | None, folder: Path) -> Labelled:
    if entry is None:
        raise SabalError("it has no model, since its dataset or experiment failed")
    shards = list(map(Path, entry["shards"]))
    if not shards:
        raise SabalError("its folder holds no images")
    if missing := [shard.with_suffix(".error") for shard in shards if not shard.exists()]:
        cause = missing[0].read_text("utf-8") if missing[0].exists() else f"its model, {entry['run']}, did not finish"
        raise SabalError(cause)
    counts: Counter[str] = Counter()
    with replacing(folder / table_of(name)) as partial, partial.open("w", newline="", encoding="utf-8") as table:
        writer = csv.writer(table)
        for shard in shards:
            with shard.open(newline="", encoding="utf-8") as part:
                header, *rows = csv.reader(part)
            writer.writerows(rows if counts else [header, *rows])
            counts.update(row[1] for row in rows)
    return Labelled(name, entry["run"], counts)
