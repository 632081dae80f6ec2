"""A dataset's packed form, which is found by a hash of its source's listing, its settings and its sides."""

import os
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from sabal.config.catalogue import CATALOGUE, archive_name, hosts_of
from sabal.config.recipes import DatasetFacts
from sabal.config.study import Packing
from sabal.config.tasks import SINGLE_LABEL
from sabal.data.sources.listing import SourceSurvey
from sabal.errors import without_secrets
from sabal.files import key_of, read_json
from sabal.planning.inputs import Inputs, error_file
from sabal.planning.sides import Unrecorded, agreeing, files_of, kept_sides, sides_beside
from sabal.records.datasets import DatasetRecord
from sabal.records.folders import DataFolder
from sabal.records.seals import seal_of
from sabal.records.storage import read_record
from sabal.records.work import DownloadArchive, DownloadBuiltIn, Preprocess


@dataclass(frozen=True)
class PackedDataset:
    folder: DataFolder
    record: DatasetRecord
    facts: DatasetFacts


@dataclass(frozen=True)
class PlannedDataset:
    download: DownloadArchive | DownloadBuiltIn | None
    preprocess: Preprocess
    packed: PackedDataset | None
    unrecorded: Unrecorded | None = None


@dataclass(frozen=True)
class PlannedSource:
    download: DownloadArchive | DownloadBuiltIn | None
    path: Path
    survey: SourceSurvey
    origin: str
    reads: list[Path]


def plan_source(inputs: Inputs, name: str, given: str, packing: Packing) -> PlannedSource:
    """This lists the user's files, and opens none."""
    if given in CATALOGUE:
        built_in = _built_in(inputs, name, given)
        return PlannedSource(built_in, built_in.folder, inputs.survey(None, ()), key_of(CATALOGUE[given]), [])
    if "://" in given:
        archive = _archive(inputs, name, given)
        return PlannedSource(archive, archive.file, inputs.survey(None, packing.tables), given, list(packing.tables))
    path = Path(inputs.study.locate(given))
    survey = inputs.survey(path, packing.tables)
    links = survey.listing.links if survey.listing else ()
    return PlannedSource(None, path, survey, str(path), [*packing.tables, path, *links])


def plan_dataset(inputs: Inputs, name: str) -> PlannedDataset:
    study = inputs.study
    packing, given = study.packing(name), study.config.datasets[name].source
    source = plan_source(inputs, name, given, packing)
    download, survey = source.download, source.survey
    source_name = without_secrets(given) if "://" in given else os.path.normpath(given)
    key = key_of([packing, source.origin, source_name, survey.key, inputs.code.key_of("stages/preprocess.py")])
    preprocess = Preprocess(
        name=f"dataset {name}",
        key=key,
        output=study.cache / "listings" / f"{key}.json",
        error=error_file(key),
        needs=[download.key] if download else [],
        reads=source.reads,
        packing=packing,
        source=source.path,
        is_downloaded=bool(download),
        source_state=survey.state,
        parent=study.cache / "data",
        source_name=source_name,
    )
    if given in CATALOGUE:  # whose images never change
        return PlannedDataset(download, preprocess, _packed(inputs, name, preprocess.output))
    return _with_sides(inputs, name, PlannedDataset(download, preprocess, None))


def _with_sides(inputs: Inputs, name: str, planned: PlannedDataset) -> PlannedDataset:
    work = planned.preprocess
    kept = kept_sides(inputs, name, work.source_name)
    key, output = key_of([work.key, kept.state]), work.output.with_stem(f"{work.key}.{kept.state}")
    work = replace(work, key=key, output=output, error=error_file(key), reads=[*work.reads, *kept.files.paths])
    work = replace(work, kept=kept.files, kept_state=kept.state, sides=sides_beside(output))
    is_own = kept.files == files_of(name)
    is_renamed = kept.files not in map(files_of, inputs.study.config.datasets) and bool(kept.files.earlier)
    for found, is_current in agreeing(inputs, kept, output):
        if packed := _packed(inputs, name, found):
            unrecorded = None if is_current and is_own else Unrecorded(sides_beside(found), kept, is_renamed)
            return PlannedDataset(planned.download, work, packed, unrecorded)
    return replace(planned, preprocess=work)


def _packed(inputs: Inputs, name: str, output: Path) -> PackedDataset | None:
    with suppress(FileNotFoundError, ValueError, TypeError):
        folder = DataFolder(inputs.study.cache / "data" / read_json(output))
        if inputs.inspector.sound(folder.seal):
            record = read_record(DatasetRecord, folder.record)
            train, val, test = record.images
            sizes = tuple(record.counts.train) if record.task == SINGLE_LABEL else ()
            flips = inputs.study.safe_flips(name)
            facts = DatasetFacts(name, record.classes, tuple(record.shape), train, val, test, flips, sizes, record.task)
            return PackedDataset(folder, record, facts)
    return None


def _built_in(inputs: Inputs, name: str, dataset: str) -> DownloadBuiltIn:
    hosts = hosts_of(dataset, inputs.study.mirror)
    key, folder = key_of(dataset), inputs.study.cache / "downloads" / dataset
    return DownloadBuiltIn(
        name=f"download for {name}",
        key=key,
        output=folder / "download.seal",
        error=error_file(key),
        reads=[Path(host, file) for host in hosts if "://" not in host for file in ("", *CATALOGUE[dataset].files)],
        dataset=dataset,
        hosts=hosts,
        folder=folder,
    )


def _archive(inputs: Inputs, name: str, url: str) -> DownloadArchive:
    key = key_of(url)
    file = inputs.study.cache / "downloads" / key / archive_name(url)
    return DownloadArchive(
        name=f"download for {name}", key=key, output=seal_of(file), error=error_file(key), url=url, file=file
    )
