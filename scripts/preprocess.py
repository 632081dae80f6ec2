"""Splits and packs the datasets of a job."""

from sabal.stages.preprocess import preprocess
from sabal.runtime.jobs import run_job

if __name__ == "__main__":
    run_job(__doc__, preprocess)
