# Only the controller plans. A job reads the one file that its wildcard names, and imports nothing of sabal.

import atexit
import gc
import json
import os
import signal
import subprocess
import sys
import time
import warnings
from base64 import urlsafe_b64encode
from contextlib import contextmanager, suppress
from functools import cache
from itertools import count
from pathlib import Path

from snakemake_interface_executor_plugins.settings import DeploymentMethod

RECEIPT = ".sabal/jobs/{job}.done"
PUBLISHED = ".sabal/published"
STARTED = ".sabal/started"
LOG = "results/logs/{job}.log"
RUN_SCRIPT = (
    "exec {params.command:q} .sabal/jobs/{wildcards.job}.json --threads {threads} --log {log:q}"
    " --attempts .sabal/jobs/{wildcards.job}.attempts"
)
RUN_TRAINING = (
    f"export SABAL_ALLOCATION_ENDS={{params.ends}}; {RUN_SCRIPT} --device {{params.device}} --gpus {{resources.gpu}}"
)
# Tries end when one saves no progress, not by their number. Inside a dying allocation there must be none.
RETRIES = 10_000 if workflow.is_main_process else 0
# Snakemake's default resources ask for the size of a receipt that is yet to be written, and leave this behind.
warnings.filterwarnings("ignore", "coroutine .*sizes' was never awaited", RuntimeWarning)
atexit.register(gc.freeze)  # which spares Python a last collection of all that Snakemake imported


@contextmanager
def one_message():
    """Snakemake would show an exception with a traceback."""
    from sabal.errors import explain

    try:
        yield
    except Exception as error:
        print(explain(error), file=sys.stderr)
        sys.exit(1)


def load_study():
    from sabal.config.study import Study

    # Snakemake's own loader merges files, drops duplicate keys and turns `no` and `007` into False and 7.
    config_file = Path((workflow.overwrite_configfiles or ["config.yaml"])[-1])
    # Otherwise every job would parse the file again, and fail if it was halfway through an edit.
    workflow.config_settings.configfiles = []
    with one_message():
        return Study.load(config_file, workflow.config_settings.config)


@cache
def controller():
    """Made on first use, because the executor is not yet chosen while this file is read."""
    from sabal.runtime.controller import Controller
    from sabal.parallel import available_cores
    from sabal.runtime.stopping import stop_on_signals

    if not on_cluster():
        workflow.scheduling_settings.max_jobs_per_timespan = None  # its timer would hold every exit up for a second
    stop_on_signals(jobs_are_children=not on_cluster())
    in_image = DeploymentMethod.APPTAINER in workflow.deployment_settings.deployment_method
    with one_message():
        local_cores = min(workflow.resource_settings.cores or 1, available_cores())
        made = Controller(study, workflow.output_settings.dryrun, on_cluster(), in_image, local_cores)
    if made.lock:
        forget_earlier_controller()
    if made.lock and on_cluster():
        from sabal.runtime.executor import use_patient_executor
        from sabal.runtime.handover import hand_over_on_warning
        from sabal.runtime.site import controller_arguments

        use_patient_executor(made.taken_over)
        hand_over_on_warning(controller_arguments(sys.argv[1:]))
    return made


def forget_earlier_controller():
    """This one has the study's lock, so any of Snakemake's is that of a controller that was killed.

    So is its note that a receipt is incomplete, which would stop this one if the job has since finished.
    """
    for stale in Path(".snakemake/locks").glob("*.lock"):
        stale.unlink()
    for note in Path(".snakemake/incomplete").glob(f"{urlsafe_b64encode(b'.sabal/jobs/').decode()}*"):
        note.unlink()


def on_cluster():
    if workflow.output_settings.dryrun:  # which has an executor of its own; a cluster's profile limits the jobs
        return workflow.resource_settings.nodes is not None
    return workflow.remote_exec or workflow.non_local_exec


if workflow.is_main_process:
    study = load_study()
    Path(PUBLISHED).unlink(missing_ok=True)  # so that the rule `all` always runs
    Path(STARTED).parent.mkdir(exist_ok=True)
    Path(STARTED).write_text(str(time.time()))  # and, since this is newer than any result, so does `published`
else:
    # A warning that a profile asks Slurm for is meant for the script, but goes to every process of the job.
    signal.signal(signal.SIGUSR1, signal.SIG_IGN)
    os.environ.setdefault("SABAL_JOB_STARTED", str(time.time()))


def job_file(wildcards):
    return json.loads(Path(RECEIPT.format(job=wildcards.job)).with_suffix(".json").read_bytes())


def earlier_jobs(wildcards):
    return expand(RECEIPT, job=job_file(wildcards)["after"])


def command(wildcards):
    return job_file(wildcards)["command"]


def image(wildcards):
    """Also adds the job's folders to Apptainer's binds, here on the node, whose scratch space is its own."""
    job = job_file(wildcards)
    if job["image"] and not (workflow.is_main_process and on_cluster()):
        scratch = os.environ.get("TMPDIR", "")
        binds = [*os.environ.get("APPTAINER_BIND", "").split(","), *job["binds"], os.path.isdir(scratch) and scratch]
        os.environ.update(APPTAINER_BIND=",".join(dict.fromkeys(filter(None, binds))))
    return job["image"]


def on_host(wildcards):
    return None


def cores(wildcards):
    return job_file(wildcards)["threads"]


def memory(wildcards):
    return job_file(wildcards)["mem_mb"]


def gpus(wildcards):
    return int(any(map(os.path.exists, job_file(wildcards)["gpu_for"])))


def device(wildcards, resources):
    """On a cluster, a job that was given a GPU must use it, and any other must leave the node's GPUs alone."""
    choice = job_file(wildcards)["device"]
    if choice == "cpu" or not on_cluster():
        return choice
    return "cuda" if resources.gpu or "gpu" in resources.get("gres", "") else "cpu"


def allocation_end(wildcards, resources):
    """In seconds since 1970, or 0 where there is none. If Slurm does not answer, it follows from what was asked for."""
    if workflow.is_main_process or not (job := os.getenv("SLURM_JOB_ID")):
        return 0
    question = ["squeue", "--noheader", f"--jobs={job}", "--format=%e"]
    with suppress(OSError, ValueError, subprocess.SubprocessError):
        return int(subprocess.check_output(question, env=os.environ | {"SLURM_TIME_FORMAT": "%s"}, timeout=10))
    return int(float(os.getenv("SABAL_JOB_STARTED")) + 60 * resources.runtime)


def checked_attempt(wildcards, attempt):
    if workflow.is_main_process:
        with one_message():
            controller().retries.check(wildcards.job, attempt)
    return 1


def last_round():
    """Snakemake calls this again each time that a checkpoint has ended."""
    for number in count():
        with one_message():
            planned = controller().round(number)
        if planned.report:
            return planned
        checkpoints.round.get(job=planned.wait)


def every_round(wildcards):
    last_round()
    return []


def publish_command(wildcards):
    return [*controller().jobs.command("publish"), str(last_round().report)]
