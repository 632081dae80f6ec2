"""`sabal clean`: what is stored that the configs no longer use."""

import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date
from itertools import groupby
from pathlib import Path

from humanfriendly import format_size

from sabal.runtime.image import Image
from sabal.runtime.site import require_no_jobs
from sabal.runtime.job_files import JOBS, lock_study
from sabal.runtime.retries import SLURM_LOGS
from sabal.errors import SabalError
from sabal.files import file_sha256, read_json
from sabal.planning.code import Code
from sabal.planning.datasets import plan_datasets
from sabal.records.folders import RESULTS, RunFolder
from sabal.records.links import links_below
from sabal.records.published import summary_rows
from sabal.config.measures import describe
from sabal.planning.runs import PlannedRun, Planner
from sabal.planning.searches import trials_of
from sabal.planning.shards import plan_collections
from sabal.config.study import Study

_CACHE = Path("cache")
# Only what sabal names, so that nothing of the user's is ever taken for its own.
_KEY = "[0-9a-f]" * 16
_FOLDERS = {
    RESULTS / "runs": "runs",
    RESULTS / "code": "copies of code",
    RESULTS / "reports": "earlier reports",
    **{_CACHE / name: "cached data" for name in ("data", "listings", "downloads", "weights", "features", "images")},
}


@dataclass(frozen=True)
class Unused:
    kind: str
    path: Path

    @property
    def size(self) -> int:
        return sum(file.lstat().st_size for file in (self.path, *self.path.rglob("*")) if not file.is_dir())

    def delete(self) -> None:
        if self.path.is_dir() and not self.path.is_symlink():
            shutil.rmtree(self.path)
        else:
            self.path.unlink()


def clean(configs: list[Path], delete: bool) -> Iterator[str]:
    """Yields what it has to say."""
    studies = list(map(Study.load, configs))
    with lock_study():
        if shutil.which("squeue") and SLURM_LOGS.exists():
            require_no_jobs()
        unused = _find_unused(studies)
        sizes = {each: each.size for each in unused}
        for kind, same in groupby(unused, lambda each: each.kind):
            listed = list(same)
            yield f"{kind}: {len(listed):,}, {format_size(sum(map(sizes.__getitem__, listed)))}"
            if kind == "runs":
                yield from _described([RunFolder(each.path) for each in listed])
        total, names = format_size(sum(sizes.values())), " or ".join(map(str, configs))
        if not unused:
            yield f"Everything stored is used by {names}."
        elif delete:
            _delete(unused)
            yield f"Deleted {total}."
        else:
            yield f"These {total} are not used by {names}. Nothing was deleted; to do so, add --delete."


def _described(runs: list[RunFolder]) -> Iterator[str]:
    """By the names that they had in the last report that listed them."""
    summaries = sorted(RESULTS.glob("reports/*/summary.csv"), key=lambda file: file.stat().st_mtime)
    rows = {Path(row["run_dir"]): row for summary in summaries for row in summary_rows(summary)}
    for run in runs:
        about = ["failed" if run.failure() else "not finished"]
        if run.model.exists() and run.record.exists():
            identity, row = read_json(run.record)["identity"], rows.get(run.path, {})
            about = [
                f"{date.fromtimestamp(run.model.stat().st_mtime)}",
                row.get("experiment", "") and f"{row['dataset']}/{row['experiment']}",
                describe({name: identity["settings"][name] for name in ("model", "epochs", "lr")}),
                row.get("fold", "") and f"fold {row['fold']}",
                f"seed {identity['seed']}",
                row.get("test_accuracy", "") and f"test accuracy {float(row['test_accuracy']):.1%}",
            ]
        yield f"  {run.path}  {', '.join(filter(None, about))}"


def _find_unused(studies: list[Study]) -> list[Unused]:
    """A cache that a setting has moved may serve other studies too, so only this folder's own is looked at."""
    code = Code()
    used = {path.resolve() for study in studies for path in _used_by(study, code)}
    if (published := RESULTS / "report.html").exists():
        same = file_sha256(published)
        used |= {page.parent.resolve() for page in RESULTS.glob("reports/*/report.html") if file_sha256(page) == same}
    unused = []
    for folder, kind in _FOLDERS.items():
        if folder.parent != _CACHE or not _CACHE.is_symlink():
            stored = sorted([*folder.glob(_KEY), *folder.glob(f"{_KEY}.*"), *folder.glob(".partial-*")])
            unused += [Unused(kind, path) for path in stored if path.resolve() not in used]
    kept = [run for run in RESULTS.glob(f"runs/{_KEY}") if run.resolve() in used]
    shards = (shard for run in kept for shard in RunFolder(run).labelled.glob("*"))
    unused += [Unused("earlier predictions", shard) for shard in shards if shard.resolve() not in used]
    logs = [*JOBS.glob("*"), *RESULTS.glob("logs/*-????????-??????-*.log")]
    return unused + [Unused("job files and logs", path) for path in logs]


def _delete(unused: Iterable[Unused]) -> None:
    for each in unused:
        each.delete()
    for link in (*links_below(RESULTS / "models"), *links_below(RESULTS / "tensorboard")):
        if not link.exists():
            link.unlink()


def _used_by(study: Study, code: Code) -> Iterator[Path]:
    packed = {}
    for name, dataset in plan_datasets(study, code).items():
        if not (data := dataset.packed()):
            raise SabalError(
                f'Dataset "{name}" of {study.document.path.name} is not packed as it now stands, so sabal cannot tell '
                "which runs it uses. Run the study first."
            )
        packed[name] = data
        yield from (data.path, dataset.pointer, dataset.source.parent)
    planner = Planner(study, code, packed)
    runs = planner.runs()
    # For any trial, and not only today's best: which one wins can change without any training.
    runs += [run for trials in trials_of(runs).values() for trial in trials for run in planner.refit(trial)]
    image = Image.of(study, code)
    yield from (image.file, image.record, RESULTS / "code" / code.key)
    for run in runs:
        yield from _files_of(run)
        if run.folder.labelled.exists():
            yield from (shard for collection in plan_collections(study, code, [run]) for shard in collection.shards)
    if any(run.settings.freeze for run in runs):
        yield from study.cache.glob("features/*")


def _files_of(run: PlannedRun) -> Iterator[Path]:
    yield run.folder.path
    yield from (RESULTS / "code" / own.key for own in run.own_code.values())
    if run.weights:
        yield run.weights.file
    if run.folder.record.exists():
        yield RESULTS / "code" / read_json(run.folder.record)["code"]
