"""The loss of a recipe."""

from torch import Tensor, nn

from sabal.config.settings import Settings, is_own
from sabal.errors import SabalError
from sabal.models.networks import users_code
from sabal.problems.objectives.objective import Objective


class OwnLoss(nn.Module):
    def __init__(
        self, objective: Objective, settings: Settings, weight: Tensor | None, sources: dict[str, str], classes: int
    ) -> None:
        super().__init__()
        offered = {"num_classes": classes} | ({} if weight is None else {"weight": weight})
        self._name, self._objective = settings.loss, objective
        self.loss = users_code.construct(settings.loss, sources, offered, settings.loss_args, "loss")

    def forward(self, outputs: Tensor, labels: Tensor) -> Tensor:
        loss = self.loss(outputs, self._objective.for_own_loss(outputs, labels))
        if not isinstance(loss, Tensor) or loss.ndim:
            found = f"shape {tuple(loss.shape)}" if isinstance(loss, Tensor) else f"a {type(loss).__name__}"
            raise SabalError(f"{self._name} returns {found}; expected a tensor of one number, such as losses.mean()")
        return loss


def make_criterion(
    objective: Objective, settings: Settings, classes: list[str], weight: Tensor | None, sources: dict[str, str]
) -> nn.Module:
    if is_own(settings.loss):
        return OwnLoss(objective, settings, weight, sources, len(classes))
    return objective.criterion(settings, weight)
