"""The preprocess stage."""

from pathlib import Path

import numpy as np

from sabal.config.catalogue import CATALOGUE
from sabal.data.packed import SPLITS
from sabal.data.packing import Contents, move_into_place
from sabal.data.sources.built_in import pack_built_in
from sabal.data.sources.items import image_array, left_out
from sabal.data.sources.listing import SourceSurvey, survey_as_planned, wait_until_edits_show
from sabal.data.sources.users_images import pack_own
from sabal.errors import InputChanged, Purged
from sabal.files import write_json
from sabal.imports import without_collecting
from sabal.progress import log
from sabal.records.kept_sides import KeptSides
from sabal.records.seals import seal_of, sound, write_seal
from sabal.records.sides import write_sides
from sabal.records.work import Allotment, Preprocess
from sabal.scratch import scratch_folder


def preprocess(work: Preprocess, allotment: Allotment) -> None:
    built_in = CATALOGUE.get(work.packing.built_in or "")
    with without_collecting(), scratch_folder(work.parent) as stage:
        if built_in:
            contents = pack_built_in(built_in, work.source, work.packing, stage / "images.npy", allotment.threads)
        else:
            contents = _pack_as_planned(work, stage / "images.npy", allotment.threads)
        contents.findings.notes[:0] = left_out(contents.findings.skipped)
        folder = move_into_place(stage, contents, built_in.credit if built_in else "")
    write_json(work.output, folder.path.name)
    counts = ", ".join(f"{np.sum(contents.splits == number):,} {name}" for number, name in enumerate(SPLITS))
    found = f"{work.name}: {len(contents.files):,} images {contents.summary}; {counts}"
    log.info("\n  ".join([found, *contents.findings.notes, *contents.findings.of_duplicates]))


def _pack_as_planned(work: Preprocess, images: Path, threads: int) -> Contents:
    if work.is_downloaded and not sound(seal_of(work.source)):
        raise Purged(f"{work.source} is missing or damaged, perhaps after a purge")
    survey = _survey(work)
    kept = KeptSides(work.kept)
    if work.kept_state not in (None, kept.state):
        raise InputChanged(f"{work.kept.current} changed after the study was planned, and nothing was stored")
    wait_until_edits_show(survey.stamps)
    with scratch_folder(work.parent) as scratch:
        try:
            contents = pack_own(work.source, survey.listing, work.packing, images, scratch, threads, kept)
        finally:
            image_array.cache_clear()  # on NFS, a file that is still mapped cannot be deleted
    _survey(work)
    if work.sides:
        write_sides(work.sides, (side._replace(source=work.source_name) for side in contents.sides))
        write_seal(seal_of(work.sides), [work.sides])
    return contents


def _survey(work: Preprocess) -> SourceSurvey:
    return survey_as_planned(None if work.is_downloaded else work.source, work.packing.tables, work.source_state)
