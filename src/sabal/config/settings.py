"""Everything that decides how a model is trained. A recipe is one set of these values."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from sabal.config.section import Section

PRETRAINED = "pretrained"
Share = Annotated[float, Field(ge=0, lt=1)]
OWN_ROLES = ("model", "loss", "augment", "prepare")  # the settings that can name a user's code


def _height_and_width(value: Any) -> Any:
    sides = [value, value] if isinstance(value, int) or (isinstance(value, str) and value.isdigit()) else value
    if sides is not None and not (isinstance(sides, list) and len(sides) == 2):
        raise ValueError("expected one side of a square, like 128, or [height, width]")
    return sides


Side = Annotated[int, Field(ge=1, le=4096)]
Size = Annotated[
    list[Side] | None, BeforeValidator(_height_and_width, json_schema_input_type=Side | tuple[Side, Side] | None)
]


class Settings(Section):
    model: str
    model_args: dict[str, Any] = {}
    weights: str | None = None
    freeze: bool = False
    top_blocks: PositiveInt | None = None
    views: Annotated[int, Field(ge=1, le=100)] = 2
    head: Literal["own", "pooled", "depths"] = "own"
    size: Size = None
    prepare: str | None = None
    scaling: Literal["unit", "symmetric", "standard", "model"] = "unit"

    loss: str = "cross-entropy"
    loss_args: dict[str, Any] = {}
    class_weights: dict[str, PositiveFloat] | Literal["balanced"] | None = None
    softmax: bool = False
    label_smoothing: Share = 0.0

    optimizer: Literal["adam", "adamw", "sgd", "muon", "muon-sgd", "ridge"] = "adam"
    lr: PositiveFloat = 0.001
    head_lr: PositiveFloat | None = None
    layer_decay: Annotated[float, Field(gt=0, le=1)] = 1.0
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
    rotate: Annotated[float, Field(ge=0, le=180)] = 0.0
    zoom: Share = 0.0
    colour: Share = 0.0
    mixup: Annotated[float, Field(ge=0, le=10)] = 0.0
    augment: str | None = None
    start_size: Annotated[float, Field(ge=0.25, le=1)] = 1.0

    precision: Literal["fp32", "native", "bf16", "fp16"] = "fp32"
    gpu_speedups: bool = True
    compile: bool | None = None

    @property
    def has_own_code(self) -> bool:
        return any(is_own(getattr(self, role)) for role in OWN_ROLES)

    @property
    def is_partly_frozen(self) -> bool:
        return self.freeze or bool(self.top_blocks)


def is_own(name: str | None) -> bool:
    """Whether a model, a loss or a function is the user's, named like my_net.py:Net."""
    return (name or "").rpartition(":")[0].endswith(".py")
