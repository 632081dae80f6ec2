"""run.json: what a run was asked to be, and how its training went."""

from dataclasses import dataclass, field

from sabal.config.settings import Settings
from sabal.records.networks import LibraryNetwork
from sabal.records.speedups import Speedups

FORMAT = 2  # 1 has no speed-ups, network or weights_sha256, and its `untrained_examples` are of test images


@dataclass(frozen=True)
class Fold:
    number: int  # counted from 1
    of: int
    keeps_validation: bool = False  # then it is cut from the training images alone, and is only left out


@dataclass(frozen=True)
class Identity:
    """All that decides a run's weights, other than where it runs. A file stands for its content, not its place."""

    settings: Settings
    seed: int
    fold: Fold | None
    data: str
    code: dict[str, str]  # by file
    pins: dict[str, str]
    network: LibraryNetwork | None = None
    weights_sha256: str | None = None


@dataclass(frozen=True)
class Member:
    """One of the networks that a blend was chosen from."""

    name: str
    share: float  # 0 if it was left out
    identity: Identity


@dataclass(frozen=True)
class Allocation:
    """Where some work ran, and what its result may depend on besides its settings, data and seed."""

    device: str
    hardware: str
    precision: str
    threads: int
    seconds: float
    versions: dict[str, str]
    job: str | None
    node: str | None
    image: str | None
    torch_from: str
    ranks: int = 1
    runs_at_once: int = 1
    compiled: bool = False
    speedups: Speedups | None = None  # of training

    @property
    def card_seconds(self) -> float:
        return self.seconds * self.ranks / self.runs_at_once if self.device == "cuda" else 0


@dataclass(frozen=True)
class Epoch:
    """For several labels, accuracy is the exact match. For a number, it is the share of its variance explained."""

    epoch: float
    train_loss: float
    train_accuracy: float
    val_loss: float | None = None
    val_accuracy: float | None = None


@dataclass(frozen=True)
class RunRecord:
    format: int
    identity: Identity
    code: str  # the folder in results/code
    train_images: int
    train_seconds: float
    epochs: list[Epoch]
    trace: list[list[float]]  # epoch, loss and accuracy within the first epochs, for short runs
    best_epoch: int | None
    allocations: list[Allocation]  # one, and another for each resumption
    untrained_examples: list[list[float]] = field(default_factory=list)  # probabilities for `Dataset.examples`
    members: list[Member] = field(default_factory=list)  # of a blend, whose other fields are its leading member's
