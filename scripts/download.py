"""Fetches the datasets of a job, and checks their content."""

from sabal.data.download import download
from sabal.jobs import run_job

if __name__ == "__main__":
    run_job(__doc__, download)
