"""A dense layer that trains faster on a processor when its weights are too many for the cache."""

import torch
from torch import Tensor, nn

_LEAST_WEIGHTS = 1 << 20


class Linear(nn.Linear):
    def forward(self, inputs: Tensor) -> Tensor:
        is_fp32_on_cpu = inputs.is_cpu and inputs.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
        is_wide = self.training and self.weight.numel() >= _LEAST_WEIGHTS and not torch.compiler.is_compiling()
        if is_wide and is_fp32_on_cpu and torch.backends.mkldnn.is_available():
            return super().forward(inputs.to_mkldnn()).to_dense()  # so that oneDNN takes all three products
        return super().forward(inputs)
