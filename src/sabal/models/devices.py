"""Choosing the CPU or a GPU, and the precision and memory layout that suit it."""

import ctypes
import os
import platform
import re
import shutil
import subprocess
import warnings
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import torch
import torch.utils.deterministic

from sabal.errors import SabalError
from sabal.models.classifier import Classifier
from sabal.progress import log

_DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


@dataclass(frozen=True)
class Device:
    kind: str  # cpu or cuda
    precision: str = "fp32"
    tuned: bool = True  # fused optimisers, and on a GPU graphs and streams
    channels_last: bool = True
    threads: int = 1
    onednn: bool = True

    @property
    def is_tuned_gpu(self) -> bool:
        return self.kind == "cuda" and self.tuned

    def for_tiny_steps(self) -> "Device":
        """One thread, and no oneDNN, which takes longer to set a tiny convolution up than torch takes to do it."""
        plain = self.kind == "cpu" and self.precision == "fp32"
        return replace(self, threads=1, onednn=not plain, channels_last=self.channels_last and not plain).activate()

    def activate(self) -> "Device":
        """Applies the settings that torch keeps for the whole process."""
        torch.set_num_threads(self.threads)
        torch.backends.mkldnn.enabled = self.onednn  # type: ignore[assignment]
        return self

    def autocast(self) -> AbstractContextManager[object]:
        if self.precision == "fp32":
            return nullcontext()
        return torch.autocast(self.kind, _DTYPES[self.precision], cache_enabled=False)  # CUDA graphs allow no cache

    def place(self, classifier: Classifier) -> Classifier:
        classifier.to(self.kind)
        if self.channels_last and not classifier.spec.code:  # a user's own `view` would fail on channels-last memory
            classifier.network.to(memory_format=torch.channels_last)
            classifier.scaling.memory_format = torch.channels_last
        return classifier

    def describe(self) -> dict[str, Any]:
        return {
            "device": self.kind,
            "hardware": torch.cuda.get_device_name() if self.kind == "cuda" else _processor(),
            "precision": self.precision,
            "threads": torch.get_num_threads(),
        }


def choose_device(
    choice: str, threads: int, precision: str = "fp32", gpu_speedups: bool = False, card: int = 0
) -> Device:
    """`choice` is cpu, cuda, or auto for a GPU if there is one that works."""
    torch.set_flush_denormal(True)  # such tiny numbers are slow; before any thread starts, since they inherit this
    _keep_freed_memory()
    if choice != "cpu":
        problem = _cuda_problem(card)
        if problem is None:
            _make_cuda_repeatable()
            if precision == "native":
                precision = precision_for_card(torch.cuda.get_device_capability()) if gpu_speedups else "fp32"
            return Device("cuda", precision, tuned=gpu_speedups, channels_last=gpu_speedups, threads=threads).activate()
        if choice == "cuda" or (card and torch.cuda.device_count()):
            raise SabalError(_cuda_advice(problem))
        if shutil.which("nvidia-smi"):
            log.warning(f"Using the CPU, since {_cuda_advice(problem)}")
    if precision == "native":
        precision = "bf16" if torch.cpu._is_avx512_bf16_supported() else "fp32"
    return Device("cpu", precision, threads=threads).activate()


def precision_for_card(capability: tuple[int, int]) -> str:
    """bf16 from the A100 on, fp16 on a V100, and fp32 on a P100, which has no tensor cores."""
    return "bf16" if capability >= (8, 0) else "fp16" if capability >= (7, 0) else "fp32"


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


def _make_cuda_repeatable() -> None:
    torch.use_deterministic_algorithms(True, warn_only=True)
    torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
    torch.backends.cudnn.benchmark = False
    torch.backends.cudnn.allow_tf32 = False  # on by default, and would make fp32 mean less


def _keep_freed_memory() -> None:
    """glibc hands each step's buffers back to the system, and faulting them in again takes a third of a step."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, most_mappings = -1, -4
        libc = ctypes.CDLL(None)
        libc.mallopt(most_mappings, 0)
        libc.mallopt(trim_threshold, 2**31 - 1)


def _processor() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    name = re.search(r"model name\s*: (.+)", cpuinfo.read_text()) if cpuinfo.exists() else None
    return f"{name[1] if name else platform.machine()} ({torch.backends.cpu.get_cpu_capability()})"
