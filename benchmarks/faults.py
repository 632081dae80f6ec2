"""Throws faults at studies on the tests' cluster. Each must end as an undisturbed one does, and leave no job.

python benchmarks/faults.py IMAGE.sif        (needs root, Slurm and Apptainer)

The seed fixes the faults and their order. Where in a study each one lands depends on the machine.
"""

import argparse
import random
import sys
import tempfile
import time
from collections import Counter, deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, redirect_stdout, suppress
from pathlib import Path

import psutil
from harness import PROJECT, verdict

sys.path.append(str(PROJECT / "tests"))
from local_cluster import HASTE, OVER_THE_LIMIT, TIMED_OUT, Cluster, local_cluster, wait_until
from studies import BASE_CONFIG, StudyFolder

CONFIG = BASE_CONFIG + "checkpoint_seconds: 1\n"
SECONDS_FOR_A_STEP = 0.4
SHARE_IN_TRAINING = 0.4  # of the faults wait for a step, or nearly all would hit jobs that are starting
SECONDS_TO_FINISH = 1200


class Victim:
    """One study. Each fault is a method, which returns False if there is nothing for it to hit just now."""

    def __init__(self, study: StudyFolder, cluster: Cluster, chance: random.Random) -> None:
        self.study, self.cluster, self.chance = study, cluster, chance
        self._lives = ExitStack()
        self.controller = self._lives.enter_context(study.running(*HASTE))
        self._progress_at_last_death: set[str] | None = None

    def finish(self) -> bool:
        with self._lives:
            return self.controller.process.wait(SECONDS_TO_FINISH) == 0

    def time_limit(self) -> bool:
        """Brought forward, so that Slurm's signals come with no warning."""
        if job := self._job_that_may_die():
            self.cluster.ask("scontrol", "update", f"JobId={job}", "EndTime=now+1")
            wait_until(lambda: job not in self._ids("RUNNING"))
        return bool(job)

    def job_killed(self) -> bool:
        """As the kernel does when memory runs out."""
        if not (job := self._job_that_may_die()):
            return False
        for line in self.cluster.ask("scontrol", "listpids", job).splitlines()[1:]:
            with suppress(psutil.Error, ValueError):
                process = psutil.Process(int(line.split()[0]))
                if process.cmdline()[:2] == ["python", "-s"]:
                    process.kill()
                    return True
        return False

    def preemption(self) -> bool:
        running = [job for job in self.cluster.live_jobs(self.study.path) if job["JobState"] == "RUNNING"]
        if running:
            self.cluster.preempt(self.chance.choice(running))
        return bool(running)

    def cancellation(self) -> bool:
        if jobs := self._ids("RUNNING", "PENDING"):
            self.cluster.ask("scancel", self.chance.choice(jobs))
        return bool(jobs)

    def controller_killed(self) -> bool:
        self._lives.close()
        self.controller = self._lives.enter_context(self.study.running(*HASTE))
        return True

    def outage(self) -> bool:
        with (
            self.cluster.refusing("squeue", self.study.path, f"slurm_load_jobs {TIMED_OUT}"),
            self.cluster.refusing("sbatch", self.study.path, f"sbatch: {TIMED_OUT}"),
            self.cluster.refusing("scontrol", self.study.path, f"slurm_load_ctl_conf {TIMED_OUT}"),
            self.cluster.refusing("sinfo", self.study.path, f"slurm_load_partitions {TIMED_OUT}"),
        ):
            time.sleep(self.chance.uniform(3, 16))
        return True

    def refusal(self) -> bool:
        """With a cancellation, so that there is something to refuse."""
        with self.cluster.refusing("sbatch", self.study.path, OVER_THE_LIMIT):
            return self.cancellation() and self._is_told_soon("Waiting for Slurm to take another job")

    def job_forgotten(self) -> bool:
        with self.cluster.forgetting(self.study.path):
            return self.cancellation() and self._is_told_soon("no longer listed")

    def file_purged(self) -> bool:
        patterns = ("cache/data/*/*", "results/runs/*/*.*", "results/runs/*/checkpoints/*")
        files = sorted(file for pattern in patterns for file in self.study.path.glob(pattern) if file.is_file())
        if files:
            self.chance.choice(files).unlink(missing_ok=True)
        return bool(files)

    def _ids(self, *states: str) -> list[str]:
        return [job["JobId"] for job in self.cluster.jobs(self.study.path) if job["JobState"] in states]

    def _job_that_may_die(self) -> str | None:
        """Work that dies twice with no progress between is given up on purpose, so that is not asked of it."""
        jobs = [job for job in self.cluster.live_jobs(self.study.path) if job["JobState"] == "RUNNING"]
        progress = {file.name for file in self.study.path.glob("results/runs/*/checkpoints/*.pt")}
        if not jobs or (self._progress_at_last_death is not None and progress <= self._progress_at_last_death):
            return None
        self._progress_at_last_death = progress
        return str(jobs[0]["JobId"])

    def _is_told_soon(self, words: str) -> bool:
        before, deadline = self.controller.said().count(words), time.monotonic() + 20
        while time.monotonic() < deadline and self.controller.said().count(words) == before:
            time.sleep(0.2)
        return True


FAULTS: list[Callable[[Victim], bool]] = [
    Victim.time_limit,
    Victim.job_killed,
    Victim.preemption,
    Victim.cancellation,
    Victim.controller_killed,
    Victim.outage,
    Victim.refusal,
    Victim.job_forgotten,
    Victim.file_purged,
]


def new_study(folder: Path, cluster: Cluster, image: Path, config: str = CONFIG) -> StudyFolder:
    study = StudyFolder.create(folder, config, as_clone=True)
    study.environment = cluster.environment | {"SABAL_IMAGE": str(image), "SABAL_DEVICE": "cpu"}
    threads = "set-threads: {preprocess: 1, train: 1, evaluate: 1}"
    study.edit("set-resources:", f"{threads}\nset-resources:", "slurm/config.yaml")
    return study


def torment(study: StudyFolder, cluster: Cluster, faults: deque[Callable[[Victim], bool]], seed: str) -> bool:
    """Until the faults are used up or the study ends. True if it succeeds and leaves no job."""
    brake, chance = study.add_brake(), random.Random(seed)
    brake.write_text(str(SECONDS_FOR_A_STEP))
    victim = Victim(study, cluster, chance)
    while faults and victim.controller.process.poll() is None:
        if chance.random() < SHARE_IN_TRAINING:
            (step := brake.with_suffix(".applied")).unlink(missing_ok=True)
            wait_until(lambda: step.exists() or victim.controller.process.poll() is not None, SECONDS_TO_FINISH)
        time.sleep(chance.uniform(0, 5))
        if victim.controller.process.poll() is None:
            fault = faults.popleft()
            if not fault(victim):
                faults.append(fault)
    brake.unlink()
    return victim.finish() and not cluster.live_jobs(study.path)


def main(folder: Path, options: argparse.Namespace) -> None:
    folder.mkdir(exist_ok=True)
    faults = [FAULTS[number % len(FAULTS)] for number in range(options.faults)]
    random.Random(options.seed).shuffle(faults)

    def lane(number: int) -> list[tuple[StudyFolder, bool]]:
        """With a cluster of its own, since a preemption clears a whole node."""
        share, ended = deque(faults[number :: options.studies]), []
        with local_cluster() as cluster:
            while share:
                study = new_study(folder / f"study-{number}-{len(ended)}", cluster, options.image)
                ended.append((study, torment(study, cluster, share, f"{options.seed}-{study.path.name}")))
        return ended

    with (folder / "controllers.log").open("w") as log, redirect_stdout(log), ThreadPoolExecutor(32) as pool:
        lanes = pool.map(lane, range(options.studies))
        with local_cluster() as cluster:
            calm = new_study(folder / "undisturbed", cluster, options.image)
            calm.run("--cores", "1", "--sdm", "apptainer")
        ended = [each for studies in lanes for each in studies]
    wrong = [study.path.name for study, is_fine in ended if not is_fine or study.weights() != calm.weights()]
    print(", ".join(f"{count} × {name}" for name, count in sorted(Counter(each.__name__ for each in faults).items())))
    if wrong:
        print((folder / "controllers.log").read_text(), "Wrong:", *wrong)
    verdict(
        (f"{len(faults)} faults: {len(ended) - len(wrong)} of {len(ended)} studies end as if undisturbed", not wrong)
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image", type=lambda name: Path(name).absolute())
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--studies", type=int, default=4, help="under way at once")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, help="a new folder for the studies, to look into afterwards")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(arguments.keep or Path(scratch), arguments)
