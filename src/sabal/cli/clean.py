"""`sabal clean`: what is stored that the configs no longer use."""

import re
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date
from itertools import groupby
from pathlib import Path

from humanfriendly import format_size

from sabal import scratch
from sabal.config.measures import MEASURES, describe
from sabal.config.study import Study
from sabal.config.tasks import TASKS
from sabal.errors import some
from sabal.planning import keeping
from sabal.planning.inputs import Inputs
from sabal.planning.plan import Plan, plan_study
from sabal.project import RESULTS, STATE
from sabal.records.folders import CODE, LABELLED, REPORTS, RUN_NAME, RUNS, RunFolder
from sabal.records.links import links_below
from sabal.records.published import summary_rows
from sabal.runtime.image import Image
from sabal.runtime.job_files import JOBS
from sabal.runtime.retries import SLURM_LOGS
from sabal.runtime.site import require_no_jobs
from sabal.runtime.study_lock import lock_study

_CACHE = Path("cache")
_CACHED = ("data", "listings", "downloads", "networks", "weights", "features", "images")
_SABALS = re.compile(rf"{RUN_NAME}(\..*)?")  # only what sabal names, so that nothing of the user's is taken for its own


@dataclass(frozen=True)
class Unused:
    kind: str
    path: Path

    @property
    def size(self) -> int:
        return sum(file.lstat().st_size for file in (self.path, *self.path.rglob("*")) if not file.is_dir())

    def delete(self) -> None:
        if self.kind == "unfinished files":
            scratch.remove(self.path)
        elif self.path.is_dir() and not self.path.is_symlink():
            shutil.rmtree(self.path)
        else:
            self.path.unlink()


def clean(configs: list[Path], delete: bool, earlier_versions: bool) -> Iterator[str]:
    """Yields what it has to say."""
    studies = [Inputs(Study.load(config)) for config in configs]
    with lock_study():
        if shutil.which("squeue") and SLURM_LOGS.exists():
            require_no_jobs()
        plans = [(inputs, plan_study(inputs, failed={})) for inputs in studies]
        unused = []
        if unknown := [each.path for _, plan in plans for each in plan.experiments if not each.is_known]:
            yield f"Every result is kept: until the study has run, sabal cannot tell which runs {some(unknown)} uses."
        else:
            stored = [RunFolder(path) for path in _stored_in(RUNS)]
            earlier = [run for run in stored if keeping.is_of_earlier_version(run, studies[0].code)]
            unused = _unused_results(plans, [] if earlier_versions else earlier)
            if earlier and not earlier_versions:
                yield f"Kept: {len(earlier):,} runs of an earlier sabal. To list them too, add --earlier-versions."
        unused += _leftovers(studies)
        yield from _offer(unused, " or ".join(map(str, configs)), delete)


def _offer(unused: list[Unused], names: str, delete: bool) -> Iterator[str]:
    sizes = {each: each.size for each in unused}
    for kind, same in groupby(unused, lambda each: each.kind):
        listed = list(same)
        yield f"{kind}: {len(listed):,}, {format_size(sum(map(sizes.__getitem__, listed)))}"
        if kind == "runs":
            yield from _described([RunFolder(each.path) for each in listed])
    total = format_size(sum(sizes.values()))
    if not unused:
        yield "There is nothing to delete."
    elif delete:
        _delete(unused)
        yield f"Deleted {total}."
    else:
        yield f"These {total} are not used by {names}. Nothing was deleted; to do so, add --delete."


def _described(runs: list[RunFolder]) -> Iterator[str]:
    """By the names that they had in the last report that listed them."""
    rows = {row.run: row for summary in keeping.summaries() for row in summary_rows(summary)}
    for run in runs:
        about = ["failed" if run.error.exists() else "not finished"]
        if run.has_weights and (record := keeping.record_of(run)):
            identity, row = record.identity, rows.get(run)
            cells = {task.headline: row.cells.get(f"test_{task.headline}") for task in TASKS.values()} if row else {}
            about = [
                f"{date.fromtimestamp(run.record.stat().st_mtime)}",
                row.path if row else "",
                describe(identity.settings.model_dump(include={"model", "epochs", "lr"})),
                f"fold {identity.fold.number}" if identity.fold else "",
                f"seed {identity.seed}",
                *(
                    f"test {MEASURES[name].words} {MEASURES[name].text(float(cell), 1)}"
                    for name, cell in cells.items()
                    if cell
                ),
            ]
        yield f"  {run.path}  {', '.join(filter(None, about))}"


def _unused_results(plans: list[tuple[Inputs, Plan]], also_kept: list[RunFolder]) -> list[Unused]:
    """A cache that a setting has moved may serve other studies too, so only this folder's own is looked at."""
    kept = [*keeping.published(), *(run.path for run in also_kept)]
    for inputs, plan in plans:
        kept += [*keeping.planned(inputs, plan), *keeping.named_in_config(inputs), *keeping.last_finished(plan)]
        kept.append(Image.of(inputs.study, inputs.code).seal)
    used = _with_their_folders(kept)
    runs = [RunFolder(path) for path in _stored_in(RUNS) if _stem(path) in used]
    used |= _with_their_folders(CODE / record.code for run in runs if (record := keeping.record_of(run)))

    folders = {RUNS: "runs", CODE: "copies of code", REPORTS: "earlier reports"}
    if all(plan.report for _, plan in plans):  # or else it is not known which model labels them
        folders[LABELLED] = "earlier predictions"
    if not _CACHE.is_symlink():
        folders |= {_CACHE / name: "cached data" for name in _CACHED}
    return [
        Unused(kind, path) for folder, kind in folders.items() for path in _stored_in(folder) if _stem(path) not in used
    ]


def _stored_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*") if _SABALS.fullmatch(path.name))


def _with_their_folders(paths: Iterable[Path]) -> set[Path]:
    return {_stem(each) for path in paths for real in [path.resolve()] for each in (path, real, *real.parents)}


def _stem(path: Path) -> Path:
    """The same for a file and its seal."""
    return path.parent.resolve() / path.name.partition(".")[0]


def _leftovers(studies: list[Inputs]) -> list[Unused]:
    caches = {inputs.study.cache.resolve() for inputs in studies}
    parents = [
        parent for cache in caches for parent in (*(cache / name for name in _CACHED), *cache.glob("downloads/*/"))
    ]
    logs = [*JOBS.glob("*"), *STATE.glob("errors/*"), *RESULTS.glob("logs/*-????????-??????-*.log")]
    unfinished = [Unused("unfinished files", folder) for parent in parents for folder in scratch.abandoned(parent)]
    return unfinished + [Unused("job files and logs", path) for path in logs]


def _delete(unused: Iterable[Unused]) -> None:
    for each in unused:
        each.delete()
    for link in (*links_below(RESULTS / "models"), *links_below(RESULTS / "tensorboard")):
        if not link.exists():
            link.unlink()
