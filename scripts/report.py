"""Builds the page and the summary of a plan."""

from sabal.imports import for_good
from sabal.records.work import Report
from sabal.runtime.jobs import run_job

if __name__ == "__main__":
    with for_good():
        from sabal.stages.report import report

    run_job(__doc__, Report, report)
