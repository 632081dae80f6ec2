"""The download stage: a dataset, or a network with its weights."""

from sabal.config.catalogue import CATALOGUE
from sabal.data.sources.download import download_archive, download_built_in
from sabal.records.seals import write_seal
from sabal.records.work import Allotment, Download, DownloadArchive, DownloadBuiltIn


def download(work: Download, allotment: Allotment) -> None:
    if isinstance(work, DownloadBuiltIn):
        download_built_in(work.dataset, work.hosts, work.folder)
        write_seal(work.output, [work.folder / part.name for part in CATALOGUE[work.dataset].parts])
    elif isinstance(work, DownloadArchive):
        download_archive(work.url, work.file)
        write_seal(work.output, [work.file])
    else:
        from sabal.stages.prepare_network import prepare_network  # only this needs torch

        prepare_network(work, allotment)
