"""A dense layer that trains faster on a processor when its weights are too many for the cache."""

import math
from typing import Any

import torch
from torch import Tensor, nn

_LEAST_WEIGHTS = 1 << 20


class Linear(nn.Linear):
    def forward(self, inputs: Tensor) -> Tensor:
        is_fp32_on_cpu = inputs.is_cpu and inputs.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
        is_wide = self.training and self.weight.numel() >= _LEAST_WEIGHTS
        if is_wide and is_fp32_on_cpu and torch.backends.mkldnn.is_available():
            outputs: Tensor = _Product.apply(inputs, self.weight)
            return (outputs + self.bias).contiguous()
        return super().forward(inputs)


class _Product(torch.autograd.Function):
    """The usual three products, each in the form that was quickest within a whole step."""

    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor) -> Tensor:
        context.save_for_backward(inputs, weight)
        return _times_transposed(weight, inputs).T

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor]:
        inputs, weight = context.saved_tensors
        of_inputs = None
        if context.needs_input_grad[0]:
            blocks = weight.unflatten(1, (math.gcd(weight.shape[1], 16), -1)).transpose(0, 1)
            of_inputs = (gradient @ blocks).transpose(0, 1).flatten(1)
        return of_inputs, _times_transposed(gradient.T.contiguous(), inputs.T)


def _times_transposed(left: Tensor, right: Tensor) -> Tensor:
    """`left @ right.T` by oneDNN, through the operator that torch.compile uses."""
    product: Tensor = torch.ops.mkldnn._linear_pointwise(left, right, None, "none", [], "")
    return product
