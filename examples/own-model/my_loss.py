"""A loss of your own: the focal loss of Lin and others (2017), which heeds hard images more than easy ones."""

from torch import Tensor, nn


class FocalLoss(nn.Module):
    def __init__(self, gamma: float = 2.0) -> None:
        super().__init__()
        self.gamma = gamma

    def forward(self, logits: Tensor, labels: Tensor) -> Tensor:
        losses = nn.functional.cross_entropy(logits, labels, reduction="none")
        return (losses * (1 - (-losses).exp()) ** self.gamma).mean()
