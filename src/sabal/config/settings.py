"""Everything that decides how a model is trained. A recipe is one set of these values."""

from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from sabal.config.section import Section

PRETRAINED = "pretrained"
Share = Annotated[float, Field(ge=0, lt=1)]


class Settings(Section):
    model: str
    model_args: dict[str, Any] = {}
    weights: str | None = None
    freeze: bool = False
    scaling: Literal["unit", "symmetric", "standard", "model"] = "unit"

    loss: str = "cross-entropy"
    loss_args: dict[str, Any] = {}
    class_weights: dict[str, PositiveFloat] | Literal["balanced"] | None = None
    softmax: bool = False
    label_smoothing: Share = 0.0

    optimizer: Literal["adam", "adamw", "sgd", "muon", "muon-sgd"] = "adam"
    lr: PositiveFloat = 0.001
    momentum: Share = 0.9
    weight_decay: NonNegativeFloat = 0.0
    schedule: Literal["constant", "linear", "cosine"] = "constant"
    warmup: Share = 0.0

    epochs: Annotated[float, Field(gt=0, le=100_000)] | None = None
    batch_size: PositiveInt | None = 64
    drop_last: bool = False
    patience: PositiveInt | None = None
    holdout: bool = True

    flip: bool = False
    flip_vertical: bool = False
    average_flips: bool = False
    shift: NonNegativeInt | None = 0
    average_shifts: bool = False
    jitter: Share = 0.0
    start_size: Annotated[float, Field(ge=0.25, le=1)] = 1.0

    precision: Literal["fp32", "native", "bf16", "fp16"] = "fp32"
    gpu_speedups: bool = True
    compile: bool | None = None


def is_own(name: str) -> bool:
    """Whether a model or a loss is the user's, named like my_net.py:Net."""
    return name.rpartition(":")[0].endswith(".py")
