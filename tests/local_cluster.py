"""A real Slurm cluster on loopback, whose GPUs are make-believe: Slurm hands them out, and CUDA finds none."""

import os
import shlex
import shutil
import socket
import stat
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

from sabal.files import replacing

TOOLS = ("slurmctld", "slurmd", "munged", "mungekey", "sbatch", "apptainer")
CLIENTS = ("sbatch", "srun", "squeue", "scancel", "scontrol", "sinfo")
NODES = {"n1": ("a100", 2), "n2": ("h100", 1)}
PROFILE = ("--profile", "slurm")
HASTE = (*PROFILE, "--seconds-between-status-checks", "2", "--slurm-init-seconds-before-status-checks", "2")
# Slurm's own words. Real limits on submitted jobs need an accounting database.
TIMED_OUT = "error: Socket timed out on send/recv operation"
OVER_THE_LIMIT = (
    "sbatch: error: QOSMaxSubmitJobPerUserLimit\nsbatch: error: Batch job submission failed: "
    "Job violates accounting/QOS policy (job submit limit, user's size and/or time limits)"
)


def missing():
    """Why the cluster cannot start here, if it cannot."""
    absent = [tool for tool in TOOLS if not shutil.which(tool)]
    return f"{', '.join(absent)} not on the PATH" if absent else "Slurm's daemons need root" if os.geteuid() else ""


def wait_until(condition, seconds=300, every=0.2):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(every)
    return result


class Cluster:
    def __init__(self, folder):
        self.folder = folder
        self.environment = {"PATH": f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}"}

    def ask(self, client, *arguments):
        command = [self.folder / "bin" / client, *arguments]
        return subprocess.run(command, capture_output=True, text=True, timeout=60, check=False).stdout

    def preempt(self, job):
        """As the node's owner would, with a job of their own."""
        self.ask("sbatch", "-p", "owner", "-w", job["NodeList"], "--exclusive", "-o", os.devnull, "--wrap", "true")

    @contextmanager
    def misbehaving(self, client, study, script):
        """Meanwhile, a client that is called in the study's folder first runs `script`, where $real is the client."""
        hook = study / f".{client}-hook"
        with replacing(hook) as partial:
            partial.write_text(script)
        try:
            yield
        finally:
            hook.unlink()

    def refusing(self, client, study, words):
        return self.misbehaving(client, study, f"echo {shlex.quote(words)} >&2; exit 1")

    def limiting(self, study, jobs):
        count = f'$({shutil.which("squeue")} --noheader --format=%Z | grep -cxF "$PWD")'
        refuse = f"echo {shlex.quote(OVER_THE_LIMIT)} >&2; exit 1"
        script = f'case "$*" in *--wrap*) if [ {count} -ge {jobs} ]; then {refuse}; fi; esac'
        return self.misbehaving("sbatch", study, script)

    def forgetting(self, study):
        """As with a MinJobAge shorter than the time between two questions."""
        return self.misbehaving("squeue", study, 'exec $real "$@" --states=PENDING,RUNNING,COMPLETING')

    def live_jobs(self, study, rule=None):
        return [job for job in self.jobs(study, rule) if job["JobState"] in ("PENDING", "RUNNING")]

    def jobs(self, study, rule=None):
        """What Slurm knows of a study's jobs, oldest first."""
        found = []
        for record in self.ask("scontrol", "show", "job").strip().split("\n\n"):
            if f"WorkDir={study}\n" in record:
                job = dict(word.split("=", 1) for word in record.split() if "=" in word)
                found.append(job | {"rule": job.get("Comment", "_").split("_")[1]})
        return sorted((job for job in found if rule in (None, job["rule"])), key=lambda job: int(job["JobId"]))


@contextmanager
def local_cluster():
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="slurm-")))
        folder.chmod(0o755)
        _configure(folder)
        cluster = Cluster(folder)
        output = stack.enter_context((folder / "daemons.log").open("w"))

        def start(*command):
            environment = os.environ | {"SLURM_CONF": str(folder / "slurm.conf")}
            daemon = subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
            stack.enter_context(daemon)
            stack.callback(daemon.terminate)

        subprocess.run(["mungekey", "--create", f"--keyfile={folder}/key-file"], check=True)
        start(
            "munged", "--foreground", *(f"--{n}={folder}/{n}" for n in ("key-file", "socket", "pid-file", "seed-file"))
        )
        wait_until((folder / "socket").exists, 30)
        start("slurmctld", "-D")
        for node in NODES:
            start("slurmd", "-D", "-N", node)
        wait_until(lambda: cluster.ask("sinfo", "--noheader", "-t", "idle", "-p", "work1", "-o", "%D") == "2\n", 60)
        stack.callback(wait_until, lambda: not cluster.ask("squeue", "--noheader"), 90)
        stack.callback(cluster.ask, "scancel", "--me")
        yield cluster


def _configure(folder):
    with ExitStack() as stack:
        ports = [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(3)]
    host = socket.gethostname().partition(".")[0]
    settings = {
        "ClusterName": "test",
        "SlurmUser": "root",
        "SlurmctldHost": f"{host}(127.0.0.1)",
        "SlurmctldPort": ports.pop(),
        "CommunicationParameters": "NoCtldInAddrAny,NoInAddrAny",
        "AuthInfo": f"socket={folder}/socket",
        "StateSaveLocation": folder / "state",
        "SlurmdSpoolDir": folder / "%n",
        "SlurmctldPidFile": folder / "controller.pid",
        "SlurmdPidFile": folder / "%n.pid",
        "MailProg": shutil.which("true"),
        # No cgroups, and nodes that claim more than this machine has.
        "ProctrackType": "proctrack/linuxproc",
        "TaskPlugin": "task/none",
        "SlurmdParameters": "config_overrides",
        "SelectType": "select/cons_tres",
        "SelectTypeParameters": "CR_CPU_Memory",
        "GresTypes": "gpu",
        "SchedulerParameters": "sched_interval=1,sched_min_interval=0,batch_sched_delay=0",
        "MinJobAge": 3600,
        "PreemptType": "preempt/partition_prio",
        "PreemptMode": "CANCEL",
    }
    lines = [f"{name}={value}" for name, value in settings.items()]
    cards = []
    for node, (model, count) in NODES.items():
        lines.append(
            f"NodeName={node} NodeHostname={host} NodeAddr=127.0.0.1 Port={ports.pop()} "
            f"CPUs=32 RealMemory=128000 Gres=gpu:{model}:{count}"
        )
        for number in range(count):
            device = folder / f"{node}-card{number}"
            os.mknod(device, stat.S_IFCHR | 0o600, Path(os.devnull).stat().st_rdev)
            cards.append(f"NodeName={node} Name=gpu Type={model} File={device}")
    lines.append(f"PartitionName=work1 Nodes={','.join(NODES)} Default=YES MaxTime=3-00:00:00")
    lines.append(f"PartitionName=owner Nodes={','.join(NODES)} PriorityTier=10")
    (folder / "slurm.conf").write_text("\n".join(lines) + "\n")
    (folder / "gres.conf").write_text("\n".join(cards) + "\n")

    # Snakemake's Slurm plugins drop SLURM_CONF from the environment, so each client sets it for itself.
    (folder / "bin").mkdir()
    for client in CLIENTS:
        _write_program(
            folder / "bin" / client,
            f"export SLURM_CONF={folder}/slurm.conf; real={shutil.which(client)}",
            f'[ "$1" = --version ] || eval "$(cat .{client}-hook 2>/dev/null)"',
            'exec $real "$@"',
        )
    # Root would get a kernel mount. This serves the image through FUSE, from a process that Slurm's signals reach.
    _write_program(
        folder / "bin/apptainer",
        'for word; do shift; set -- "$@" "$word"',
        '  if [ "$word" = exec ] && [ -z "$done" ]; then done=1; set -- "$@" --userns; fi',
        "done",
        f'exec {shutil.which("apptainer")} "$@"',
    )


def _write_program(file, *lines):
    file.write_text("\n".join(["#!/bin/sh", *lines, ""]))
    file.chmod(0o755)
