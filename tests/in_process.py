"""A study's stages in the test's own process, where Snakemake and the jobs' imports are not what is tested."""

import runpy
from contextlib import chdir
from functools import partial
from pathlib import Path

from studies import StudyFolder

from sabal.control.controller import Controller
from sabal.control.job_files import JOBS
from sabal.data.preprocess import preprocess
from sabal.evaluation.predict import predict
from sabal.evaluation.run import evaluate
from sabal.files import read_json
from sabal.jobs import run_job
from sabal.project import PROJECT
from sabal.report.publish import publish
from sabal.report.run import report
from sabal.signals import Requests
from sabal.study.study import Study
from sabal.training.run import train

STAGES = {each.__name__: each for each in (preprocess, evaluate, predict, report)}
STAGES["download"] = runpy.run_path(PROJECT / "scripts/download.py")["perform"]
STAGES["train"] = partial(train, requests=Requests())


def run_here(folder, config, succeeds=True):
    (folder / "config.yaml").write_text(config, encoding="utf-8")
    done = set()

    def perform(jobs):
        for name in (job for job in jobs if job not in done):
            perform(read_json(file := JOBS / f"{name}.json")["after"])
            run_job(None, STAGES[name.partition("-")[0]], arguments=[str(file), "--threads=1", "--device=cpu"])
            done.add(name)

    with chdir(folder):
        controller = Controller(Study.load(Path("config.yaml")), False, False, False, cores=1)
        with controller.lock:
            perform(controller.preprocess_jobs)
            perform(controller.weights_jobs)
            perform(controller.search_jobs)
            perform(controller.ending.jobs)
        assert publish(controller.ending.folder, Path("results")) == succeeds
    return StudyFolder(folder)
