"""Finding the processor or the card that a job can use."""

import ctypes
import os
import platform
import re
import shutil
import subprocess
import warnings
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import torch

from sabal.errors import SabalError
from sabal.progress import log


@dataclass(frozen=True)
class Hardware:
    device: str  # as torch names it: cpu, cuda or cuda:1
    name: str
    capability: tuple[int, int] = (0, 0)  # NVIDIA's generation: 6.0 for a P100, 7.0 V100, 8.0 A100, 9.0 H100
    has_bf16: bool = False

    @classmethod
    def of(cls, device: str) -> "Hardware":
        if torch.device(device).type == "cuda":
            capability = torch.cuda.get_device_capability(device)
            return cls(device, torch.cuda.get_device_name(device), capability, capability >= (8, 0))
        cpuinfo = Path("/proc/cpuinfo")
        about = cpuinfo.read_text() if cpuinfo.exists() else ""
        model = re.search(r"model name\s*: (.+)", about)
        name = f"{model[1] if model else platform.machine()} ({torch.backends.cpu.get_cpu_capability()})"
        return cls(device, name, has_bf16="avx512_bf16" in about)

    @property
    def is_gpu(self) -> bool:
        return self.device.startswith("cuda")


def claim_hardware(choice: str, card: int = 0) -> Hardware:
    """For a process of sabal's own. `choice` is cpu, cuda, or auto for a GPU if there is one that works."""
    torch.set_flush_denormal(True)  # such tiny numbers are slow; before any thread starts, since they inherit this
    _keep_freed_memory()
    if choice != "cpu":
        problem = _cuda_problem(card)
        if problem is None:
            return Hardware.of("cuda")
        if choice == "cuda" or (card and torch.cuda.device_count()):
            raise SabalError(_cuda_advice(problem))
        if shutil.which("nvidia-smi"):
            log.warning(f"Using the CPU, since {_cuda_advice(problem)}")
    return Hardware.of("cpu")


@cache  # so that a job stays on the device that it began on
def _cuda_problem(card: int) -> str | None:
    """`is_available` is true on a card that the build has no kernels for, so this tries a convolution."""
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # cuBLAS is repeatable only with this
    try:
        with warnings.catch_warnings(action="ignore"):
            torch.cuda.set_device(card)
            ones = torch.ones(1, 1, 4, 4, device="cuda")
            torch.nn.functional.conv2d(ones, ones).item()
    except (RuntimeError, AssertionError, AttributeError) as error:
        return str(error).strip().splitlines()[0]
    return None


def _cuda_advice(problem: str) -> str:
    card = ""
    if shutil.which("nvidia-smi"):
        query = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
        card = subprocess.run(query, capture_output=True, text=True, check=False).stdout.partition("\n")[0]
    build = f"built for CUDA {torch.version.cuda}" if torch.version.cuda else "built without CUDA"
    if card:
        remedy = (
            "Use a build of torch that covers this card and driver (CUDA 12.6 covers P100 to H200 from driver 525 "
            "on), or on a cluster choose another card with gpu_model in the profile"
        )
    else:
        card = f"none is visible; CUDA_VISIBLE_DEVICES is {os.environ.get('CUDA_VISIBLE_DEVICES', 'unset')}"
        remedy = "Check that this machine has NVIDIA's driver, and on a cluster that the profile passes --nv"
    return (
        f"the GPU cannot be used: {problem}\n  card and driver: {card}\n  torch {torch.__version__}, {build}\n"
        f"{remedy}. To train on the CPU, put device: cpu in the config."
    )


def _keep_freed_memory() -> None:
    """glibc hands each step's buffers back to the system, and faulting them in again takes a third of a step."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, most_mappings = -1, -4
        libc = ctypes.CDLL(None)
        libc.mallopt(most_mappings, 0)
        libc.mallopt(trim_threshold, 2**31 - 1)
