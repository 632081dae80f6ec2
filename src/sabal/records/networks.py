"""What a job has found out about a network that the planner, which has no torch, cannot know."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class LibraryNetwork:
    architecture: str  # a name that timm or torchvision knows with no network
    arguments: dict[str, Any]  # for its constructor, from a repository's config
    mean: list[float]
    std: list[float]


@dataclass(frozen=True)
class NetworkRecord:
    library: LibraryNetwork | None = None
    weights_sha256: str | None = None
    mirror_file: Path | None = None  # where the weights came from, if that can be watched for changes
    mirror_stamp: list[int] = field(default_factory=list)
    imported: dict[str, Path] = field(default_factory=dict)  # by module, what a user's code takes from elsewhere
