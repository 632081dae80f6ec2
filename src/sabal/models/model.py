"""What a user keeps: one network or the average of several, with what was fitted on held-out images afterwards."""

from collections.abc import Sequence
from typing import cast

import torch
from torch import Tensor, nn

from sabal.engine.engine import Engine
from sabal.models.classifier import Classifier, ModelSpec
from sabal.models.familiarity import Familiarity, watching_features
from sabal.problems.kinds import PROBLEMS
from sabal.problems.problem import Problem
from sabal.records.finish import Finish

_UNFINISHED = Finish()


class Model(nn.Module):
    def __init__(self, members: Sequence[Classifier], shares: Sequence[float] = (1,), finish: Finish = _UNFINISHED):
        super().__init__()
        self._members = nn.ModuleList(members)
        self.shares, self.finish, self.objective = list(shares), finish, members[0].objective
        self.familiarity: Familiarity | None = None
        self.seen: Tensor | None = None  # fingerprints of the images that it was trained or validated on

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

    @property
    def problem(self) -> Problem:
        return PROBLEMS[self.spec.task](self.spec.classes, self.finish, self.spec.units)

    def placed(self, engine: Engine) -> "Model":
        for member in self.members:
            member.placed(engine)
        if self.familiarity:
            self.familiarity.to(engine.device)
        return self

    def forward(self, images: Tensor) -> Tensor:
        """Each class's probability, or the number, for uint8 images of N × height × width × channels."""
        return self.objective.for_users(self.answers(images)[0], self.spec.units)

    def answers(self, images: Tensor) -> Tensor:
        """2 × N × classes: the probabilities, and those from each image as it is, without its other views."""
        each = [
            share * torch.stack(member.answers(images)) for share, member in zip(self.shares, self.members, strict=True)
        ]
        return self.objective.calibrated(torch.stack(each).sum(0), self.finish.calibration)

    def answers_and_distances(self, images: Tensor) -> tuple[Tensor, Tensor]:
        if self.familiarity is None:
            return self.answers(images), torch.zeros(len(images), device=images.device)
        with watching_features(self.network) as features:
            return self.answers(images), self.familiarity(features[0])  # of the image as it is

    def features(self, images: Tensor) -> Tensor:
        first = self.members[0]
        with watching_features(first.network) as features:
            first.network(first.scaling(first.intake(images)))
        return features[0]
