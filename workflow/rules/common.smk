# Only the controller plans. A job reads the one file that its wildcard names, and imports nothing of sabal.

import json
import sys
from pathlib import Path

RECEIPT = ".sabal/jobs/{job}.done"
LOG = "results/logs/{job}.log"
RUN_SCRIPT = (
    "{params.command:q} .sabal/jobs/{wildcards.job}.json --threads {threads} --log {log:q}"
    " --attempts .sabal/jobs/{wildcards.job}.attempts"
)


def start_controller():
    from sabal.errors import SabalError
    from sabal.study.controller import Controller
    from sabal.study.study import Study

    # Snakemake's own loader merges files, drops duplicate keys and turns `no` and `007` into False and 7.
    config_file = Path((workflow.overwrite_configfiles or ["config.yaml"])[-1])
    try:
        study = Study.load(config_file, workflow.config_settings.config)
        return Controller(study, dry_run=workflow.output_settings.dryrun)
    except (SabalError, OSError) as error:
        sys.exit(str(error))


if workflow.is_main_process:
    controller = start_controller()


def job_file(wildcards):
    return json.loads(Path(RECEIPT.format(job=wildcards.job)).with_suffix(".json").read_bytes())


def earlier_jobs(wildcards):
    return expand(RECEIPT, job=job_file(wildcards)["after"])


def command(wildcards):
    return job_file(wildcards)["command"]


def image(wildcards):
    return job_file(wildcards).get("image")


def on_host(wildcards):
    return None


def packed_datasets(wildcards):
    return expand(RECEIPT, job=controller.preprocess_jobs)


def ending():
    for job in controller.preprocess_jobs:
        checkpoints.preprocess.get(job=job)
    return controller.ending


def finished_report(wildcards):
    return expand(RECEIPT, job=ending().jobs)


def publish_command(wildcards):
    return [*controller.command("publish"), str(ending().folder)]
