"""A study's stages in this process, where Snakemake and the jobs' imports are not what is measured or tested."""

import time
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import chdir
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path

from harness import timed

from sabal.config.study import Study
from sabal.records.storage import read_record
from sabal.records.work import AfterTraining, Download, Predict, Preprocess, Report, Train
from sabal.runtime.controller import Controller
from sabal.runtime.job_files import JOBS, Request
from sabal.runtime.jobs import run_job
from sabal.signals import Requests
from sabal.stages.after_training import after_training
from sabal.stages.download import download
from sabal.stages.predict import predict
from sabal.stages.preprocess import preprocess
from sabal.stages.publish import publish
from sabal.stages.report import report
from sabal.stages.train import train

STAGES = {
    "download": (Download, download),
    "preprocess": (Preprocess, preprocess),
    "train": (Train, partial(train, requests=Requests())),
    "evaluate": (AfterTraining, after_training),
    "predict": (Predict, predict),
    "report": (Report, report),
}


@dataclass(frozen=True)
class Outcome:
    succeeded: bool
    seconds: Counter[str]  # by stage


def run_study(
    folder: Path,
    device: str = "cpu",
    threads: int = 1,
    cold: bool = False,
    overrides: Mapping[str, object] | None = None,
    queueing: Callable[[str], object] = lambda stage: None,
) -> Outcome:
    """With `cold`, each job has a process of its own. `queueing` is called between a job's planning and its start."""
    done: set[str] = set()
    seconds: Counter[str] = Counter()

    def perform(jobs: list[str]) -> None:
        for name in (job for job in jobs if job not in done):
            request, stage = read_record(Request, file := JOBS / f"{name}.json"), name.partition("-")[0]
            perform(request.after)
            done.add(name)
            if stage in STAGES:
                queueing(stage)
                arguments, started = [str(file), f"--threads={threads}", f"--device={device}"], time.perf_counter()
                if cold:
                    timed(*request.command, *arguments, cwd=Path.cwd())
                else:
                    run_job(None, *STAGES[stage], arguments=arguments)
                seconds[stage] += time.perf_counter() - started

    with chdir(folder):
        controller = Controller(Study.load(Path("config.yaml"), overrides or {}), False, False, False, cores=1)
        with controller.lock:
            for number in count():
                if not (planned := controller.round(number)).wait:
                    break
                perform([planned.wait])
        return Outcome(publish(planned.report), seconds)
