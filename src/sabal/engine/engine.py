"""The one object through which training, probing, scoring and predicting reach the hardware."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

import torch
import torch.utils.deterministic
from torch import Tensor, nn

from sabal.engine.compiling import Compiled
from sabal.engine.fallbacks import Unusable
from sabal.engine.graphs import Lane, import_tracer, trace
from sabal.engine.hardware import Hardware
from sabal.engine.ranks import Ranks, Step
from sabal.engine.rehearsal import Batch, Forward, Rehearsal, Snapshot, Trainee
from sabal.records.speedups import Speedups

_DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


class Engine:
    def __init__(self, hardware: Hardware, speedups: Speedups, threads: int) -> None:
        self.hardware, self.speedups, self.ranks = hardware, speedups, Ranks()
        self.device = torch.device(hardware.device)
        self.threads = 1 if speedups.one_thread else threads
        self.memory_format = torch.channels_last if speedups.channels_last else torch.contiguous_format
        self._lane: Lane | None = None

    @property
    def is_tuned_gpu(self) -> bool:
        return self.hardware.is_gpu and self.speedups.on

    def activate(self) -> "Engine":
        """Applies the settings that torch keeps for the whole process, which must therefore be sabal's own."""
        torch.set_num_threads(self.threads)
        torch.backends.mkldnn.enabled = self.speedups.onednn  # type: ignore[assignment]
        if self.hardware.is_gpu:
            # With warn_only, attention's backward pass keeps its kernel that does not repeat.
            torch.use_deterministic_algorithms(True, warn_only=not self.speedups.strictly_repeatable)
            torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
            torch.backends.cudnn.benchmark = False
            torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = self.speedups.tf32
        return self

    @contextmanager
    def training(self) -> Iterator["Engine"]:
        self.activate()
        if self.is_tuned_gpu:
            self._lane = Lane()
        elif self.speedups.graphs:
            import_tracer()
        try:
            self.take_turn()
            yield self
        finally:
            if self._lane:
                self._lane.close()

    def take_turn(self) -> None:
        """After another run of the job has had the process."""
        if self._lane:
            torch.cuda.set_stream(self._lane.stream)
        else:
            self.activate()

    def place(self, network: nn.Module) -> None:
        network.to(self.device)
        if self.speedups.channels_last:
            network.to(memory_format=torch.channels_last)

    def autocast(self) -> AbstractContextManager[object]:
        if self.speedups.precision == "fp32":
            return nullcontext()
        dtype = _DTYPES[self.speedups.precision]
        return torch.autocast(self.device.type, dtype, cache_enabled=False)  # CUDA graphs allow no cache

    def in_precision(self, network: nn.Module) -> Forward:
        """The network, computing in half precision where that is on, and giving fp32."""

        def forward(images: Tensor) -> Tensor:
            with self.autocast():
                outputs: Tensor = network(images)
            return outputs.float()

        return forward

    def scoring_batch_size(self, shape: Sequence[int]) -> int:
        """On a processor, small enough that the activations stay near its cache."""
        most_images, most_pixels = (4096, 2**24) if self.is_tuned_gpu else (256, 2**20)
        return max(16, min(most_images, most_pixels // (shape[0] * shape[1])))

    def accelerate(self, trainee: Trainee, examples: Iterator[tuple[Batch, Batch]], kernels: Path) -> Step:
        """The step to train with. `examples` gives two batches of each usual size. Raises `Unusable`."""
        network = trainee.network
        replays: dict[torch.Size, Step] = {}
        if self.speedups.compiled or self.speedups.graphs:
            try:
                network, replays = self._rehearse(trainee, list(examples), kernels)
            except Unusable:
                self.ranks.any(True)
                raise
            if self.ranks.any(False)[0]:
                raise Unusable("compiled", "it failed on another of the run's cards")
        forward = self.in_precision(self.ranks.in_step(network))
        launched = self.ranks.shared(trainee.make_step(forward, self.ranks.in_step(trainee.criterion)))
        return lambda images, labels: replays.get(images.shape, launched)(images, labels)

    def _rehearse(
        self, trainee: Trainee, examples: list[tuple[Batch, Batch]], kernels: Path
    ) -> tuple[nn.Module, dict[torch.Size, Step]]:
        """Leaves the run as it found it. Since it starts from the initial weights, every allocation judges alike."""
        initial = Snapshot(trainee, self.device.type)
        part = self.ranks.part_of
        pairs = [[(part(images).clone(), part(labels)) for images, labels in pair] for pair in examples]
        network = trainee.network.train()
        if self.speedups.compiled:
            network = Compiled(network, [first[0].shape for first, _ in pairs], self.speedups.precision, kernels)
        plain, chosen, in_fp32 = (
            trainee.make_step(forward, trainee.criterion)
            for forward in (self.in_precision(trainee.network), self.in_precision(network), trainee.network)
        )
        replays = {}
        for first, second in pairs:
            rehearsal = Rehearsal(trainee, self.device.type, plain, first, second)
            if self.speedups.compiled:
                rehearsal.check_compiled(chosen, in_fp32)
            if self.speedups.graphs:
                replays[first[0].shape] = rehearsal.recorded(chosen, self._lane.record if self._lane else trace)
            initial.restore()
        return network, replays
