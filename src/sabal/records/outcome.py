"""outcome.json: what a report's folder has to publish."""

from dataclasses import dataclass, field
from pathlib import Path

from sabal.files import read_json, write_json


@dataclass(frozen=True)
class Outcome:
    """Of plain values, so that publishing, for which every rerun waits, need not import pydantic."""

    failures: list[str]
    text: str = ""
    files: list[str] = field(default_factory=list)
    models: dict[str, str] = field(default_factory=dict)  # run folders, by dataset/experiment
    left_as_is: list[str] = field(default_factory=list)
    outdated: list[str] = field(default_factory=list)  # files of an earlier report that this one could not make

    @staticmethod
    def file_in(folder: Path) -> Path:
        return folder / "outcome.json"

    @classmethod
    def read(cls, folder: Path) -> "Outcome":
        return cls(**read_json(cls.file_in(folder)))

    def write(self, folder: Path) -> None:
        write_json(self.file_in(folder), self)
