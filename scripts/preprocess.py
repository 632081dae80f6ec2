"""Splits and packs the datasets of a job."""

from sabal.records.work import Preprocess
from sabal.runtime.jobs import run_job
from sabal.stages.preprocess import preprocess

if __name__ == "__main__":
    run_job(__doc__, Preprocess, preprocess)
