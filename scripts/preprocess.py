"""Splits and packs the datasets of a job."""

from sabal.data.preprocess import preprocess
from sabal.jobs import run_job

if __name__ == "__main__":
    run_job(__doc__, preprocess)
