"""A controller that is a Slurm job passes the study to a successor before its own time limit."""

import os
import re
import signal
import threading
from pathlib import Path
from types import FrameType

from sabal.errors import SabalError
from sabal.progress import say
from sabal.runtime.slurm import ask
from sabal.runtime.stopping import told
from sabal.runtime.waiting import patiently

_SCRIPT = "slurm/controller.sbatch"
_KEPT = {"TimeLimit": "--time", "Partition": "--partition", "Account": "--account", "QOS": "--qos"}


def hand_over_on_warning(arguments: list[str]) -> None:
    """`arguments` are those of the batch script, which asks Slurm for SIGUSR1 shortly before the limit."""
    if not (job := os.environ.get("SLURM_JOB_ID")):
        return
    folder = os.environ.get("SLURM_SUBMIT_DIR", Path.cwd())

    def warned(_number: int, _frame: FrameType | None) -> None:
        signal.signal(signal.SIGUSR1, signal.SIG_IGN)
        threading.Thread(target=_hand_over, args=(job, str(folder), arguments), daemon=True).start()

    signal.signal(signal.SIGUSR1, warned)


def _hand_over(job: str, folder: str, arguments: list[str]) -> None:
    """Leaves at once and tidies nothing, since the jobs in the queue still need Snakemake's temporary files."""
    try:
        about = dict(re.findall(r"\b(\w+)=(\S+)", patiently(lambda: ask("scontrol", "show", "job", job))))
        options = [f"{option}={about[name]}" for name, option in _KEPT.items() if about.get(name, "(null)") != "(null)"]
        options += [f"--dependency=afterany:{job}", f"--chdir={folder}"]
        try:
            successor = ask("sbatch", "--parsable", *options, str(Path(folder, _SCRIPT)), *arguments)
            say(f"The controller is near its time limit. Slurm job {successor.strip().partition(';')[0]} takes over.")
        except SabalError as refusal:  # the study's own jobs may have filled the user's limit
            say(f"The controller is near its time limit, and queues again as the same job, since {refusal}")
            told.set()  # Slurm now sends SIGTERM, which must cancel no job
            patiently(lambda: ask("scontrol", "requeue", job))
    except SabalError as error:
        say(f"The controller is near its time limit, and has no successor: {error}\nSubmit it again; its jobs go on.")
        os._exit(1)
    os._exit(0)
