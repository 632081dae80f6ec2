"""Where a piece of work ran, and what its result may depend on besides its settings, data and seed."""

import os
import platform
import socket
from pathlib import Path
from typing import Any

import numpy as np
import torch

from sabal.engine.engine import Engine
from sabal.files import read_json


def describe_allocation(engine: Engine, seconds: float) -> dict[str, Any]:
    record = Path(os.environ.get("SABAL_IMAGE_RECORD", ""))
    job = os.environ.get("SLURM_JOB_ID")
    return {
        "device": engine.device.type,
        "hardware": engine.hardware.name,
        "precision": engine.speedups.precision,
        "threads": engine.threads,
        "seconds": seconds,
        "versions": {"python": platform.python_version(), "torch": str(torch.__version__), "numpy": np.__version__},
        "job": job,
        "node": job and os.environ.get("SLURMD_NODENAME", socket.gethostname()),
        "image": read_json(record)["sha256"] if record.is_file() else None,
        "torch_from": str(Path(torch.__file__).parent),
    }
