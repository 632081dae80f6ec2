"""Which speed-up to do without after an error."""

import re
from dataclasses import replace

import torch

from sabal.errors import Diverged
from sabal.records.speedups import Speedups


class Unusable(Exception):
    """Capture or compilation failed, or gave a wrong answer."""

    def __init__(self, speedup: str, reason: str, spoils_process: bool = False) -> None:
        super().__init__(reason)
        self.speedup, self.spoils_process = speedup, spoils_process


def after_error(speedups: Speedups, error: Exception) -> Speedups | None:
    """Those with which to try again, if one of them may have been the cause."""
    reason = str(error).strip().partition("\n")[0]

    def noted(fewer: Speedups, text: str) -> Speedups:
        return replace(fewer, dropped=[*speedups.dropped, text])

    if isinstance(error, Unusable) and error.speedup == "compiled":
        return noted(replace(speedups, compiled=False), f"going on without compiling, since {reason}")
    if isinstance(error, Unusable):
        return noted(replace(speedups, graphs=False), f"going on without graphs, since {reason}")
    if isinstance(error, torch.OutOfMemoryError) and speedups.graphs:
        return noted(replace(speedups, graphs=False), "going on without graphs, since the card has no room for them")
    if isinstance(error, Diverged) and speedups.precision == "fp16":  # bf16 has the range of fp32
        return noted(replace(speedups, precision="fp32"), "starting again in fp32, since fp16 overflowed")
    if speedups.precision != "fp32" and re.search(r"(?i)\b(half|b?float16)\b|unsafe to autocast", reason):
        text = f"starting again in fp32, since {speedups.precision} failed: {reason}"
        return noted(replace(speedups, precision="fp32"), text)
    kernel, is_unrepeatable, _ = reason.partition(" does not have a deterministic implementation")
    if is_unrepeatable and speedups.strictly_repeatable:
        text = f"it will not repeat or resume bit for bit, since torch has no repeatable {kernel}"
        return noted(replace(speedups, strictly_repeatable=False), text)
    return None
