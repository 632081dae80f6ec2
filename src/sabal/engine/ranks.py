"""The processes of a run that trains on several GPUs. A run on one device is a single rank, and all this is idle."""

from collections.abc import Callable

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

Step = Callable[[Tensor, Tensor], Tensor]  # from a batch's images and labels to its loss and right answers


class Ranks:
    def __init__(self) -> None:
        self.number, self.count = (dist.get_rank(), dist.get_world_size()) if dist.is_initialized() else (0, 1)
        self._weight = 1.0

    @property
    def is_first(self) -> bool:
        """The first rank alone writes files."""
        return self.number == 0

    def in_step(self, module: nn.Module) -> nn.Module:
        """The module, with its gradients averaged over the ranks."""
        if self.count == 1 or not any(parameter.requires_grad for parameter in module.parameters()):
            return module
        # This also stops torch from regrouping the sums after one step, which a resumed run would do at another.
        return DistributedDataParallel(module, find_unused_parameters=True)

    def part_of(self, batch: Tensor) -> Tensor:
        """Batch norm needs two images, so each rank takes all of a batch that is too small to give it two."""
        return batch.tensor_split(self.count)[self.number] if len(batch) >= 2 * self.count else batch

    def shared(self, step: Step) -> Step:
        """Gives each rank a part of the batch, and every rank the scores of the whole."""

        def on_part(images: Tensor, labels: Tensor) -> Tensor:
            size = len(labels)
            images, labels = self.part_of(images), self.part_of(labels)
            self._weight = self.count * len(labels) / size if len(labels) < size else 1.0
            scores = step(images, labels)
            scores[0] *= self._weight / self.count
            scores[1] *= len(labels) < size or self.is_first
            dist.all_reduce(scores)
            return scores

        return step if self.count == 1 else on_part

    def weighted(self, loss: Tensor) -> Tensor:
        """Parts of unequal size count by their images, so that the gradient is that of the whole batch."""
        return loss if self._weight == 1 else loss * self._weight

    def share_buffers(self, network: nn.Module) -> None:
        """Batch norm's averages differ between ranks, and the model keeps those of the first."""
        if self.count > 1:
            for buffer in network.buffers():
                dist.broadcast(buffer, 0)

    def wait_for_all(self) -> None:
        self.any(False)

    def any(self, *flags: bool) -> tuple[bool, ...]:
        """Whether each flag is set on any rank. It goes through the CPU, and so does not wait for the GPU."""
        if self.count == 1:
            return flags
        counts = torch.tensor(flags, dtype=torch.int32)
        dist.all_reduce(counts)
        return tuple(map(bool, counts.tolist()))
