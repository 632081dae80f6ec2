"""A study's stages in this process, where Snakemake and the jobs' imports are not what is measured or tested."""

import runpy
import time
from collections import Counter
from contextlib import chdir
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from harness import timed

from sabal.runtime.controller import Controller
from sabal.runtime.job_files import JOBS
from sabal.stages.preprocess import preprocess
from sabal.stages.predict import predict
from sabal.stages.evaluate import evaluate
from sabal.files import read_json
from sabal.runtime.jobs import run_job
from sabal.project import PROJECT
from sabal.stages.publish import publish
from sabal.stages.report import report
from sabal.signals import Requests
from sabal.config.study import Study
from sabal.stages.train import train_in_turns

STAGES = {each.__name__: each for each in (preprocess, evaluate, predict, report)}
STAGES["download"] = runpy.run_path(PROJECT / "scripts/download.py")["perform"]
STAGES["train"] = partial(train_in_turns, requests=Requests())


@dataclass(frozen=True)
class Outcome:
    succeeded: bool
    seconds: Counter[str]  # by stage


def run_study(folder: Path, config: str, device: str = "cpu", threads: int = 1, cold: bool = False) -> Outcome:
    """With `cold`, each job has a process of its own, as under Snakemake."""
    (folder / "config.yaml").write_text(config, encoding="utf-8")
    done: set[str] = set()
    seconds: Counter[str] = Counter()

    def perform(jobs: list[str]) -> None:
        for name in (job for job in jobs if job not in done):
            job, stage = read_json(file := JOBS / f"{name}.json"), name.partition("-")[0]
            perform(job["after"])
            arguments, started = [str(file), f"--threads={threads}", f"--device={device}"], time.perf_counter()
            if cold:
                timed(*job["command"], *arguments, cwd=Path.cwd())
            else:
                run_job(None, STAGES[stage], arguments=arguments)
            seconds[stage] += time.perf_counter() - started
            done.add(name)

    with chdir(folder):
        controller = Controller(Study.load(Path("config.yaml")), False, False, False, cores=1)
        with controller.lock:
            perform(controller.preprocess_jobs)
            perform(controller.weights_jobs)
            perform(controller.search_jobs)
            perform(controller.ending.jobs)
        return Outcome(publish(controller.ending.folder, Path("results")), seconds)
