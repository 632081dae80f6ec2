"""What a user keeps: one network or the average of several, with what was fitted on held-out images afterwards."""

from collections.abc import Sequence
from typing import cast

import torch
from torch import Tensor, nn

from sabal.engine.engine import Engine
from sabal.models.classifier import Classifier, ModelSpec
from sabal.records.finish import Finish

_UNFINISHED = Finish()


class Model(nn.Module):
    def __init__(self, members: Sequence[Classifier], shares: Sequence[float] = (1,), finish: Finish = _UNFINISHED):
        super().__init__()
        self._members = nn.ModuleList(members)
        self.shares, self.finish, self.objective = list(shares), finish, members[0].objective

    @property
    def members(self) -> list[Classifier]:
        return cast(list[Classifier], list(self._members))

    @property
    def spec(self) -> ModelSpec:
        """The first member's. All have the same classes, and take the same pixels."""
        return self.members[0].spec

    @property
    def network(self) -> nn.Module:
        return self.members[0].network

    def placed(self, engine: Engine) -> "Model":
        for member in self.members:
            member.placed(engine)
        return self

    def forward(self, images: Tensor) -> Tensor:
        """Each class's probability, for uint8 images of N × height × width × channels."""
        return self.answers(images)[0]

    def answers(self, images: Tensor) -> Tensor:
        """2 × N × classes: the probabilities, and those from each image as it is, without its other views."""
        each = [
            share * torch.stack(member.answers(images)) for share, member in zip(self.shares, self.members, strict=True)
        ]
        return self.objective.calibrated(torch.stack(each).sum(0), self.finish.calibration)
