"""The preprocess stage."""

from pathlib import Path

import numpy as np

from sabal.config.catalogue import CATALOGUE
from sabal.data.packed import SPLITS
from sabal.data.packing import Contents, move_into_place
from sabal.data.sources.built_in import pack_built_in
from sabal.data.sources.items import left_out
from sabal.data.sources.listing import NO_FILE, SourceSurvey, survey_source, wait_until_edits_show
from sabal.data.sources.users_images import pack_own
from sabal.errors import InputChanged, SabalError, some
from sabal.files import write_json
from sabal.progress import log
from sabal.records.work import Allotment, Preprocess
from sabal.scratch import scratch_folder


def preprocess(work: Preprocess, allotment: Allotment) -> None:
    built_in = CATALOGUE.get(work.packing.built_in or "")
    with scratch_folder(work.parent) as stage:
        if built_in:
            contents = pack_built_in(built_in, work.source, work.packing, stage / "images.npy", allotment.threads)
        else:
            contents = _pack_as_planned(work, stage / "images.npy", allotment.threads)
        contents.findings.notes[:0] = left_out(contents.findings.skipped)
        folder = move_into_place(stage, contents, built_in.credit if built_in else "")
    write_json(work.output, folder.path.name)
    counts = ", ".join(f"{np.sum(contents.splits == number):,} {name}" for number, name in enumerate(SPLITS))
    found = f"{work.name}: {len(contents.classes)} classes ({some(contents.classes)}); {counts}"
    log.info("\n  ".join([found, *contents.findings.notes, *contents.findings.of_duplicates]))


def _pack_as_planned(work: Preprocess, images: Path, threads: int) -> Contents:
    survey = _survey(work)
    wait_until_edits_show(survey.stamps)
    with scratch_folder(work.parent) as scratch:
        contents = pack_own(work.source, survey.listing, work.packing, images, scratch, threads)
    _survey(work)
    return contents


def _survey(work: Preprocess) -> SourceSurvey:
    table = Path(work.packing.labels.file) if work.packing.labels else None
    survey = survey_source(None if work.is_downloaded else work.source, table)
    if survey.state != work.source_state:
        kind = SabalError if NO_FILE in survey.stamps else InputChanged  # a drive may be away, and is worth waiting for
        raise kind("its files changed or went away after the study was planned, and nothing was stored; run again")
    return survey
