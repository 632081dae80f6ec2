"""Fetches the datasets and the networks of a job, and checks them."""

from sabal.records.work import Download
from sabal.runtime.jobs import run_job
from sabal.stages.download import download

if __name__ == "__main__":
    run_job(__doc__, Download, download)
