"""The jobs that come before training: downloads and packing."""

from collections.abc import Callable
from pathlib import Path

from sabal.planning import batching as resources
from sabal.runtime.job_files import JobFiles
from sabal.files import key_of, read_json, wait_for
from sabal.runtime.jobs import Task
from sabal.project import PROJECT
from sabal.config.catalogue import CATALOGUE
from sabal.planning.datasets import PlannedDataset
from sabal.records.folders import DataFolder
from sabal.planning.runs import PlannedRun
from sabal.config.study import Study


class DataJobs:
    def __init__(self, study: Study, jobs: JobFiles, on_cluster: bool) -> None:
        self._study, self._jobs, self._on_cluster = study, jobs, on_cluster
        self._mirror = study.config.mirror and study.locate(study.config.mirror).rstrip("/")
        self._downloads: dict[Path, str] = {}

    def pack(self, name: str, dataset: PlannedDataset) -> str:
        if dataset.download and dataset.source not in self._downloads:
            self._downloads[dataset.source] = self._download(name, dataset.download, dataset.source)
        task = {
            "name": f"dataset {name}",
            "error": self._jobs.error_file(dataset.pointer.stem),
            "preparation": dataset.preparation,
            "source": dataset.source,
            "pointer": dataset.pointer,
            "parent": self._study.cache / "data",
        }
        built_in = CATALOGUE.get(dataset.download or "")
        memory = resources.memory_mb(3 * sum(part.size for part in built_in.parts), 1000) if built_in else 16_000
        after = [self._downloads[dataset.source]] if dataset.download else []
        return self._jobs.add("preprocess", [task], memory, after, reads=dataset.reads, threads=4 if built_in else 16)

    def packed(self, name: str, dataset: PlannedDataset) -> DataFolder | str:
        """The packed data, or why there is none. Raises if the cause is a mistake in the config."""
        if data := dataset.packed():
            return data
        errors = [self._jobs.error_file(subject) for subject in (key_of(dataset.download), dataset.pointer.stem)]
        lost = "it could not be packed, or its files were deleted meanwhile; see results/logs, and run again"
        return self._failure(dataset.packed, errors, "datasets", name) or dataset.packed() or lost

    def fetch_weights(self, runs: list[PlannedRun]) -> list[str]:
        missing = {run.weights.file: run.weights for run in runs if run.weights and not run.weights.file.exists()}
        tasks = [
            vars(weights)
            | {"name": f"network {number} ({weights.model})", "mirror": self._mirror}
            | {"error": self._jobs.error_file(file.stem)}
            for number, (file, weights) in enumerate(missing.items(), 1)
        ]
        reads = [Path(place) for place in (self._mirror, *(weights.source for weights in missing.values())) if place]
        return [self._jobs.add("download", tasks, mem_mb=8000, reads=reads)] if tasks else []

    def weights_failure(self, run: PlannedRun) -> str | None:
        if run.weights is None:
            return None
        errors = [self._jobs.error_file(run.weights.file.stem)]
        return self._failure(run.weights.file.exists, errors, "experiments", run.experiment)

    def _failure(self, is_done: Callable[[], object], errors: list[Path], *place: str) -> str | None:
        if self._on_cluster:
            wait_for(lambda: is_done() or errors[-1].exists())
        error = None if is_done() else next((file for file in errors if file.exists()), None)
        if error and error.with_suffix(".place").exists():
            below = read_json(error.with_suffix(".place"))
            raise self._study.document.mistake([*place, *below], error.read_text("utf-8"))
        return error.read_text("utf-8") if error else None

    def _download(self, name: str, source: str, target: Path) -> str:
        task: Task = {"name": f"download for {name}", "error": self._jobs.error_file(key_of(source))}
        if source not in CATALOGUE:
            return self._jobs.add("download", [task | {"url": source, "file": target}], mem_mb=1000)
        hosts = list(CATALOGUE[source].hosts)
        if not hosts:
            hosts = [str(PROJECT / "sample" / source)]
        elif self._mirror:
            hosts = [f"{self._mirror}/{source}"]
        files = [Path(host, file) for host in hosts if "://" not in host for file in ("", *CATALOGUE[source].files)]
        task |= {"source": source, "hosts": hosts, "folder": target}
        return self._jobs.add("download", [task], mem_mb=1000, reads=files)
