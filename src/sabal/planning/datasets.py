"""A dataset's packed form, which is found by a hash of its source's listing, its settings and its sides."""

import os
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import urlsplit

from sabal.config.catalogue import CATALOGUE
from sabal.config.recipes import DatasetFacts
from sabal.errors import without_secrets
from sabal.files import key_of, read_json
from sabal.planning.inputs import Inputs, error_file
from sabal.planning.sides import Unrecorded, agreeing, files_of, kept_sides, sides_beside
from sabal.project import PROJECT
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


def plan_dataset(inputs: Inputs, name: str) -> PlannedDataset:
    """This lists the user's files, and opens none."""
    study = inputs.study
    packing, given = study.packing(name), study.config.datasets[name].source
    download: DownloadArchive | DownloadBuiltIn | None = None
    reads = list(packing.tables)
    if given in CATALOGUE:
        download = _built_in(inputs, name, given)
        source, survey, origin = download.folder, inputs.survey(None, ()), key_of(CATALOGUE[given])
    elif "://" in given:
        download = _archive(inputs, name, given)
        source, survey, origin = download.file, inputs.survey(None, packing.tables), given
    else:
        source = Path(origin := study.locate(given))
        survey = inputs.survey(source, packing.tables)
        reads += [source, *(survey.listing.links if survey.listing else ())]
    source_name = without_secrets(given) if "://" in given else os.path.normpath(given)
    key = key_of([packing, origin, source_name, survey.key, inputs.code.key_of("stages/preprocess.py")])
    preprocess = Preprocess(
        name=f"dataset {name}",
        key=key,
        output=study.cache / "listings" / f"{key}.json",
        error=error_file(key),
        needs=[download.key] if download else [],
        reads=reads,
        packing=packing,
        source=source,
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
            train, val, test = map(sum, (record.counts.train, record.counts.val, record.counts.test))
            flips = inputs.study.safe_flips(name)
            facts = DatasetFacts(
                name, record.classes, tuple(record.shape), train, val, test, flips, tuple(record.counts.train)
            )
            return PackedDataset(folder, record, facts)
    return None


def _built_in(inputs: Inputs, name: str, dataset: str) -> DownloadBuiltIn:
    hosts, mirror = list(CATALOGUE[dataset].hosts), inputs.study.mirror
    if not hosts:
        hosts = [str(PROJECT / "sample" / dataset)]
    elif mirror:
        hosts = [f"{mirror}/{dataset}"]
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
    kind, key = "npz" if urlsplit(url).path.lower().endswith(".npz") else "archive", key_of(url)
    file = inputs.study.cache / "downloads" / key / f"download.{kind}"
    return DownloadArchive(
        name=f"download for {name}", key=key, output=seal_of(file), error=error_file(key), url=url, file=file
    )
