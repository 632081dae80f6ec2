"""One process of a run under torchrun. Its argument is the folder that `train_on_ranks.launch` made."""

import os
import sys
from contextlib import suppress
from pathlib import Path

from sabal.errors import Interrupted, explain
from sabal.progress import log_to_terminal
from sabal.records.storage import read_record
from sabal.records.work import Allotment, Train
from sabal.signals import Requests


def main(folder: Path) -> None:
    requests = Requests()
    requests.listen()
    os.dup2(sys.stdout.fileno(), sys.stderr.fileno())  # apart from torchrun's own messages

    import torch.distributed as dist

    from sabal.engine.hardware import claim_hardware
    from sabal.engine.ranks import Ranks
    from sabal.training.fitting import train_on

    work, allotment = read_record(Train, folder / "work.json"), read_record(Allotment, folder / "allotment.json")
    rank = int(os.environ["RANK"])
    if rank == 0:
        log_to_terminal()
    try:
        hardware = claim_hardware(allotment.device, card=rank)
        backend = "cpu:gloo,cuda:nccl" if hardware.is_gpu else "gloo"
        dist.init_process_group(backend, (folder / "ranks").as_uri(), rank=rank, world_size=allotment.ranks)
        with suppress(Interrupted):
            for _ in train_on(hardware, work, allotment, requests):
                pass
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
