"""All that the report knows of one dataset."""

from dataclasses import dataclass
from functools import cached_property

from sabal.report.advice import Advice
from sabal.report.audit import Audit
from sabal.report.checks import Checks
from sabal.report.diagnoses import DIVERGED, GUESSES, diagnose
from sabal.report.findings import Finding
from sabal.report.results import Experiment
from sabal.report.standings import Standings
from sabal.report.views import VIEWS
from sabal.report.views.view import View


@dataclass(frozen=True)
class Subject:
    standings: Standings
    audit: Audit
    checks: Checks

    @cached_property
    def diagnoses(self) -> list[Finding]:
        return diagnose(self.standings)

    @property
    def advice(self) -> Advice:
        return Advice(self.standings, self.audit, self.checks)

    @property
    def is_usable(self) -> bool:
        """Whether its first model has been shown to have learnt something."""
        first = self.standings.ranked[0].name
        return not any(each.kind in (DIVERGED, GUESSES) and each.experiment == first for each in self.diagnoses)

    def view(self, experiment: Experiment) -> View:
        return VIEWS[self.standings.task.name](experiment, self.standings.data)
