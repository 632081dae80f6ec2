"""The preprocess stage."""

import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np

from sabal.data.sources.built_in import pack_built_in
from sabal.data.sources.items import Skipped
from sabal.data.sources.users_images import pack_own
from sabal.data.packed import SPLITS
from sabal.data.packing import seal, staging
from sabal.errors import some
from sabal.files import write_json
from sabal.runtime.jobs import Task
from sabal.progress import log
from sabal.config.catalogue import CATALOGUE


def preprocess(task: Task, threads: int) -> None:
    wanted, source = task["preparation"], Path(task["source"])
    built_in = CATALOGUE.get(wanted["source"])
    with staging(Path(task["parent"])) as stage:
        if built_in:
            contents = pack_built_in(built_in, source, wanted, stage / "images.npy", threads)
        else:
            with tempfile.TemporaryDirectory(dir=stage) as scratch:
                contents = pack_own(source, wanted, stage / "images.npy", Path(scratch), threads)
        contents.findings.notes[:0] = left_out(contents.findings.skipped)
        folder = seal(stage, contents, {"credit": built_in.credit if built_in else ""})
    write_json(Path(task["pointer"]), folder)
    counts = ", ".join(f"{np.sum(contents.splits == number):,} {name}" for number, name in enumerate(SPLITS))
    found = f"{task['name']}: {len(contents.classes)} classes ({some(contents.classes)}); {counts}"
    log.info("\n  ".join([found, *contents.findings.notes, *contents.findings.of_duplicates]))


def left_out(skipped: list[Skipped]) -> list[str]:
    by_cause = defaultdict(list)
    for file, _, why in skipped:
        by_cause[why.partition(" (")[0]].append(file or "(blank)")
    return [f"Left out {len(files):,} ({cause}): {some(files)}." for cause, files in by_cause.items()]
