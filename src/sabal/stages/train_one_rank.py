"""One process of a run under torchrun. Its argument is the folder that `torchrun.launch` made."""

import os
import sys
from contextlib import suppress
from pathlib import Path

from sabal.errors import Interrupted
from sabal.files import read_json
from sabal.runtime.jobs import explain, finish
from sabal.progress import log_to_terminal
from sabal.signals import Requests


def main(folder: Path) -> None:
    requests = Requests()
    requests.listen()
    os.dup2(sys.stdout.fileno(), sys.stderr.fileno())  # apart from torchrun's own messages

    import torch.distributed as dist

    from sabal.engine.hardware import claim_hardware
    from sabal.engine.ranks import Ranks
    from sabal.stages.train import train_on

    task = read_json(folder / "task.json")
    rank, ranks = int(os.environ["RANK"]), task["ranks"]
    if rank == 0:
        log_to_terminal()
    try:
        hardware = claim_hardware(task["device"], card=rank)
        backend = "cpu:gloo,cuda:nccl" if hardware.is_gpu else "gloo"
        dist.init_process_group(backend, (folder / "ranks").as_uri(), rank=rank, world_size=ranks)
        with suppress(Interrupted):
            finish(train_on(hardware, task, task["threads"], requests))
        Ranks().wait_for_all()  # so that no rank is stopped while the first one writes
        dist.destroy_process_group()
    except Exception as error:
        # The first error is the cause. A broken connection says only that another rank has gone.
        if "gloo/transport" not in str(error):
            with suppress(FileExistsError), (folder / "error").open("x", encoding="utf-8") as file:
                file.write(explain(error))
        sys.exit(1)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
