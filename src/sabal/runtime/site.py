"""Where jobs run: on this machine, or in the image on a cluster."""

import importlib.util
import os
import re
import shlex
import sys
from pathlib import Path

from sabal.errors import SabalError
from sabal.runtime.image import apptainer
from sabal.runtime.slurm import ask, jobs_of_study


def controller_arguments(arguments: list[str]) -> list[str]:
    """For slurm/controller.sbatch to do what Snakemake was asked to do with `arguments`."""
    return shlex.split(re.sub(r"--profile[ =](\./)?slurm/?( |$)", "", shlex.join(arguments)))


def controller_line(arguments: list[str]) -> str:
    return shlex.join(["sbatch", "slurm/controller.sbatch", *controller_arguments(arguments)])


def require_cluster() -> None:
    ask("sbatch", "--version")
    if not apptainer():
        if "SLURM_JOB_ID" in os.environ:
            raise SabalError("Apptainer is not on the PATH of this compute node; load its module, then submit again.")
        raise SabalError(
            "Apptainer is not on this machine's PATH. Run the controller on a compute node instead:\n\n"
            f"    {controller_line(sys.argv[1:])}\n"
        )


def require_no_jobs() -> None:
    if jobs := " ".join(job.id for job in jobs_of_study(Path.cwd())):
        raise SabalError(
            f"Jobs of this study are still in Slurm: {jobs}. Let them finish, or stop them "
            f"with `scancel {jobs}`, and try again. Their progress is kept either way."
        )


def require_torch() -> None:
    if importlib.util.find_spec("torch") is None:
        raise SabalError(
            "This environment has the controller alone, without torch. On a cluster, add --profile slurm; "
            "to train on this machine, install all of sabal, or in a clone use `make run`."
        )
