"""The jobs that an earlier controller left in Slurm. Those that are still wanted keep their place in the queue."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sabal.planning.plan import Plan
from sabal.progress import say
from sabal.records.storage import read_record
from sabal.records.work import Job, Work
from sabal.runtime.image import Image
from sabal.runtime.job_files import JOBS
from sabal.runtime.slurm import ask, jobs_of_study
from sabal.runtime.waiting import patiently


@dataclass(frozen=True)
class Inherited:
    name: str
    slurm_id: str
    keys: list[str]


def take_over(plan: Plan, image: Image | None) -> list[Inherited]:
    """Cancels the others, so that nothing is done twice or in vain."""
    wanted = {work.key: work for work in plan.work}
    kept: list[Inherited] = []
    unwanted = []
    for job in patiently(lambda: jobs_of_study(Path.cwd())):
        if (keys := _still_wanted(job.job, wanted, image)) is None or job.job in {each.name for each in kept}:
            unwanted.append(job.id)
        else:
            kept.append(Inherited(job.job, job.id, keys))
    if unwanted:
        say(f"Cancelling what an earlier controller left and is no longer needed: Slurm job {', '.join(unwanted)}")
        patiently(lambda: ask("scancel", "--quiet", *unwanted))
    return kept


def _still_wanted(job: str, wanted: dict[str, Work], image: Image | None) -> list[str] | None:
    """The keys of its unfinished work, if all of that is in the plan and can be done now."""
    with suppress(FileNotFoundError, ValueError):
        if job.startswith("image-"):
            return [] if read_record(Image, JOBS / f"{job}.work") == image else None
        left = [work for work in read_record(Job[Work], JOBS / f"{job}.work").work if not work.output.exists()]
        keys = [work.key for work in left]
        if keys and all(_can_be_done(key, wanted) for key in keys):
            return keys
    return None


def _can_be_done(key: str, wanted: dict[str, Work]) -> bool:
    return key in wanted and not any(need in wanted for need in wanted[key].needs)
