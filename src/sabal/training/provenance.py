"""What, besides its settings, data and seed, a run's result may depend on."""

import platform
from typing import Any

import numpy as np
import torch

from sabal.models.devices import Device


def describe_allocation(device: Device) -> dict[str, Any]:
    versions = {"python": platform.python_version(), "torch": str(torch.__version__), "numpy": np.__version__}
    return device.describe() | {"versions": versions}
