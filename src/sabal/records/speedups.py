"""The speed-ups that a run uses."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Speedups:
    on: bool  # the setting gpu_speedups; those that suit a processor do not depend on it
    precision: str = "fp32"
    tf32: bool = False
    channels_last: bool = False
    fused_optimizer: bool = False
    graphs: bool = False  # on a processor, traces
    compiled: bool = False
    one_thread: bool = False
    onednn: bool = True
    strictly_repeatable: bool = True  # a kernel whose sums have no fixed order is an error, or is replaced
    dropped: list[str] = field(default_factory=list)  # what was chosen and then failed, and why
