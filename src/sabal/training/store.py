"""Where a run's images are: on the device if they fit, and otherwise in the packed file."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from sabal.data.packed import Rows
from sabal.parallel import ordered_map

MOST_RESIDENT_BYTES = 10**9  # in main memory, where the page cache serves a larger set nearly as well
_SHARE_OF_GPU = 0.3
_BYTES_AT_ONCE = 1 << 22


class Store:
    """Gives the same values either way. `intake` is applied to each image, once if it is resident."""

    def __init__(
        self, array: NDArray[Any], rows: Rows, device: torch.device, intake: Callable[[Tensor], Tensor]
    ) -> None:
        self._array, self._rows, self._device, self._intake = array, rows, device, intake
        first = self._read(torch.arange(1))
        self.values_each = first.numel()
        room = _SHARE_OF_GPU * torch.cuda.mem_get_info()[0] if device.type == "cuda" else MOST_RESIDENT_BYTES
        self._resident = None
        if len(rows) * first.nbytes <= room:
            self._resident = first.new_empty(len(rows), *first.shape[1:])
            for part in torch.arange(len(rows)).split(max(1, _BYTES_AT_ONCE // array[0].nbytes)):
                self._resident[int(part[0]) : int(part[-1]) + 1] = self._read(part)

    def __len__(self) -> int:
        return len(self._rows)

    def take(self, order: Tensor, parts: Sequence[slice]) -> Iterator[Tensor]:
        """The images at each part of `order`. From the file, a thread reads one part ahead."""
        if self._resident is not None:
            order = order.to(self._device)
            yield from (self._resident.index_select(0, order[part]) for part in parts)
            return
        with ThreadPoolExecutor(1) as reader:
            for images in ordered_map(reader, self._from_file, (order[part] for part in parts), ahead=1):
                on_host = images.pin_memory() if self._device.type == "cuda" else images  # so that nothing waits
                yield self._intake(on_host.to(self._device, non_blocking=True))

    def _read(self, positions: Tensor) -> Tensor:
        return self._intake(self._from_file(positions).to(self._device))

    def _from_file(self, positions: Tensor) -> Tensor:
        return torch.from_numpy(self._array[self._rows[positions.numpy()]])
