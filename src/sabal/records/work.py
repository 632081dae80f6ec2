"""The pieces of work that a study is made of. The planner writes them, and a job does a list of them."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, Generic, TypeVar

from sabal.config.settings import Settings
from sabal.config.study import Packing
from sabal.errors import ConfigError, InputChanged, Purged, explain
from sabal.files import write_json, write_text
from sabal.records.finish import Finishing
from sabal.records.kept_sides import SidesFiles
from sabal.records.reports import ReportPlan
from sabal.records.runs import Identity
from sabal.records.storage import read_record

_TRIES: dict[type, int] = {InputChanged: 3, Purged: 10}


@dataclass(frozen=True, kw_only=True)
class Work:
    stage: ClassVar[str]  # the rule and the script that do it
    name: str  # for people
    key: str
    output: Path  # written last; the work is done when this is there and sound
    error: Path
    needs: list[str] = field(default_factory=list)  # the keys of the work that must end first
    reads: list[Path] = field(default_factory=list)  # outside the study, which a container must be shown


@dataclass(frozen=True, kw_only=True)
class DownloadBuiltIn(Work):
    stage = "download"
    dataset: str
    hosts: list[str]
    folder: Path


@dataclass(frozen=True, kw_only=True)
class DownloadArchive(Work):
    stage = "download"
    url: str
    file: Path


@dataclass(frozen=True, kw_only=True)
class PrepareNetwork(Work):
    """Fetches any starting weights, and tries the network on images of the dataset's shape."""

    stage = "download"
    settings: Settings  # with a file of weights by its full path
    shape: list[int]
    task: str
    classes: int
    own_code: dict[str, Path]  # by role
    weights: Path | None  # where to keep them
    weights_sha256: str | None  # of a user's file
    mirror: str | None
    record: Path


@dataclass(frozen=True, kw_only=True)
class Preprocess(Work):
    """Its output holds the name of the packed folder, which is not known beforehand."""

    stage = "preprocess"
    packing: Packing
    source: Path
    is_downloaded: bool = False
    source_state: str  # of the user's files when this was planned
    parent: Path
    # Of a user's images: the sides that they must keep, and where to put those that they then have.
    kept: SidesFiles = field(default_factory=SidesFiles)
    kept_state: str | None = None
    sides: Path | None = None
    source_name: str = ""


@dataclass(frozen=True, kw_only=True)
class Train(Work):
    stage = "train"
    run: Path
    data: Path
    identity: Identity
    code: str
    own_code: dict[str, Path] = field(default_factory=dict)
    imported: dict[Path, str] = field(default_factory=dict)  # the hashes of what that code takes from elsewhere
    weights: Path | None = None
    cache: Path
    checkpoint_seconds: float
    operations_alike: float = 0  # of all the job's runs that would share this one's compiled kernels
    count: str = ""  # such as " (3 of 12)"


@dataclass(frozen=True)
class Source:
    """A trained network that a model is made of, or chosen from."""

    name: str
    trained_in: Path  # another folder than the model's, if they differ only in what comes after training
    evaluated_in: Path


@dataclass(frozen=True, kw_only=True)
class FinishRun(Work):
    stage = "evaluate"
    run: Path
    sources: list[Source]
    data: Path
    folds: list[Path] = field(default_factory=list)  # where those of `finishing` were trained
    finishing: Finishing
    code: str


@dataclass(frozen=True, kw_only=True)
class Evaluate(Work):
    stage = "evaluate"
    run: Path
    on_test: bool
    data: Path
    code: str
    is_trial: bool = False


@dataclass(frozen=True, kw_only=True)
class FindLookAlikes(Work):
    stage = "evaluate"
    run: Path
    trained_in: Path
    data: Path
    code: str


@dataclass(frozen=True, kw_only=True)
class ScoreExternal(Work):
    stage = "evaluate"
    run: Path
    packing: Packing
    source: Path
    download_seal: Path | None
    source_state: str
    scratch: Path
    record: Path


@dataclass(frozen=True, kw_only=True)
class Predict(Work):
    stage = "predict"
    run: Path
    root: Path
    files: list[str]
    files_state: str
    shard: Path


@dataclass(frozen=True, kw_only=True)
class Report(Work):
    stage = "report"
    folder: Path
    plan: ReportPlan


Download = DownloadBuiltIn | DownloadArchive | PrepareNetwork
AfterTraining = FinishRun | Evaluate | FindLookAlikes | ScoreExternal
Kind = TypeVar("Kind")


@dataclass(frozen=True)
class Job(Generic[Kind]):
    work: list[Kind]
    at_once: int = 1  # how many may take turns


@dataclass(frozen=True)
class Allotment:
    """What a job has been given to do its work with."""

    threads: int = 1
    device: str = "auto"
    ranks: int = 1
    at_once: int = 1


@dataclass(frozen=True)
class Failure:
    cause: str
    place: list[str | int] | None = None  # in the config, if the cause is a mistake there
    tries: int = 1  # how often its work is planned before the failure stands

    @classmethod
    def of(cls, error: Exception) -> "Failure":
        place = list(error.place) if isinstance(error, ConfigError) else None
        return cls(explain(error), place, _TRIES.get(type(error), 1))

    @classmethod
    def read(cls, file: Path) -> "Failure | None":
        with suppress(FileNotFoundError, ValueError):
            return read_record(cls, file.with_suffix(".json"))
        return None

    def write(self, file: Path) -> None:
        """As text for people, and beside it as a record."""
        write_text(file, self.cause)
        write_json(file.with_suffix(".json"), self)

    @staticmethod
    def forget(file: Path) -> None:
        file.with_suffix(".json").unlink(missing_ok=True)
        file.unlink(missing_ok=True)
