"""Where a piece of work ran, and what its result may depend on besides its settings, data and seed."""

import os
import platform
import socket
import sys
from pathlib import Path

import torch

from sabal.engine.engine import Engine
from sabal.records.runs import Allocation
from sabal.records.seals import read_seal

_LIBRARIES = ("torch", "numpy", "timm", "torchvision")


def describe_allocation(engine: Engine, seconds: float) -> Allocation:
    job, seal = os.environ.get("SLURM_JOB_ID"), os.environ.get("SABAL_IMAGE_SEAL")
    image = read_seal(Path(seal)) if seal else None
    return Allocation(
        device=engine.device.type,
        hardware=engine.hardware.name,
        precision=engine.speedups.precision,
        threads=engine.threads,
        seconds=seconds,
        versions={"python": platform.python_version()}
        | {name: str(sys.modules[name].__version__) for name in _LIBRARIES if name in sys.modules},
        job=job,
        node=job and os.environ.get("SLURMD_NODENAME", socket.gethostname()),
        image=image.sha256 if image else None,
        torch_from=str(Path(torch.__file__).parent),
        ranks=engine.ranks.count,
    )
