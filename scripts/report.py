"""Builds the page and the summary of a plan."""

from sabal.jobs import run_job
from sabal.report.run import report

if __name__ == "__main__":
    run_job(__doc__, report)
