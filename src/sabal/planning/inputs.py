"""What the planner reads besides the records, each read once so that every round of a study sees the same."""

from functools import cache
from pathlib import Path

from sabal.config.study import Study
from sabal.data.sources.listing import list_folder, survey_source
from sabal.files import file_sha256
from sabal.planning.code import Code
from sabal.project import STATE
from sabal.records.seals import Inspector


class Inputs:
    def __init__(self, study: Study) -> None:
        self.study, self.code, self.inspector = study, Code(), Inspector()
        self.look_again()

    def look_again(self) -> None:
        self.survey, self.listing, self.sha256 = cache(survey_source), cache(list_folder), cache(file_sha256)


def error_file(key: str) -> Path:
    """For work that has no folder of its own in results/."""
    return STATE / "errors" / f"{key}.txt"
