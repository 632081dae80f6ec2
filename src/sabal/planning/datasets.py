"""A dataset's packed form, which is found by a hash of its source's listing and its settings."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from sabal.config.catalogue import CATALOGUE
from sabal.config.recipes import DatasetFacts
from sabal.files import key_of, read_json
from sabal.planning.inputs import Inputs, error_file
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
    key = key_of([packing, origin, survey.key, inputs.code.key_of("stages/preprocess.py")])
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
    )
    return PlannedDataset(download, preprocess, _packed(inputs, name, preprocess))


def _packed(inputs: Inputs, name: str, work: Preprocess) -> PackedDataset | None:
    with suppress(FileNotFoundError, ValueError, TypeError):
        folder = DataFolder(work.parent / read_json(work.output))
        if inputs.inspector.sound(folder.seal):
            record = read_record(DatasetRecord, folder.record)
            train, val, test = map(sum, (record.counts.train, record.counts.val, record.counts.test))
            flips = inputs.study.safe_flips(name)
            facts = DatasetFacts(name, record.classes, tuple(record.shape), train, val, test, flips)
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
