"""Starting a process for each GPU of a run under torchrun, and bringing back how they ended."""

import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace
from pathlib import Path

from sabal.errors import Interrupted, SabalError
from sabal.files import write_json
from sabal.progress import log
from sabal.records.seals import sound
from sabal.records.work import Allotment, Train
from sabal.signals import Requests

_LOOPBACK = "lo0" if sys.platform == "darwin" else "lo"
# The ranks meet through files and talk over loopback, so no port is open to other machines.
_ENVIRONMENT = {
    "TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "1",
    "GLOO_SOCKET_IFNAME": _LOOPBACK,
    "NCCL_SOCKET_IFNAME": _LOOPBACK,
}


def launch(work: Train, allotment: Allotment, requests: Requests) -> None:
    ranks = allotment.ranks
    with tempfile.TemporaryDirectory(prefix="sabal-ranks-") as scratch, ThreadPoolExecutor(1) as reader:
        folder = Path(scratch)
        write_json(folder / "work.json", work)
        write_json(folder / "allotment.json", replace(allotment, threads=max(1, allotment.threads // ranks)))
        command = [sys.executable, "-s", "-m", "torch.distributed.run", "--nnodes=1", f"--nproc-per-node={ranks}"]
        command += ["--rdzv-backend=c10d", "--rdzv-conf=store_type=file", f"--rdzv-endpoint={folder / 'agent'}"]
        command += ["--local-addr=127.0.0.1", f"--log-dir={folder}", "--module", "sabal.stages.train_one_rank", scratch]
        with (
            (folder / "torchrun.log").open("w") as chatter,
            subprocess.Popen(
                command,
                env=_ENVIRONMENT | os.environ,
                stdout=subprocess.PIPE,
                stderr=chatter,
                text=True,
                preexec_fn=lambda: signal.signal(signal.SIGUSR1, signal.SIG_IGN),  # Slurm's warning is for the ranks
            ) as process,
        ):
            # The pipe closes only when every rank has ended, even if torchrun ends before them.
            relay, told = reader.submit(_relay, process.stdout or ()), False
            while wait([relay], 0.1).not_done:
                if requests.stop and not told:
                    told = True
                    process.terminate()
        if sound(work.output):
            return
        if (folder / "error").exists() and not requests.stop:
            raise SabalError((folder / "error").read_text("utf-8"))
        if not requests.stop:  # a rank died, which counts as the death of a job does
            log.error((folder / "torchrun.log").read_text("utf-8", "replace"))
        raise Interrupted


def _relay(lines: Iterable[str]) -> None:
    for line in lines:
        log.info(line.rstrip())
