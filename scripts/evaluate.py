"""Finishes and scores the trained models of a job."""

from sabal.imports import for_good
from sabal.records.work import AfterTraining
from sabal.runtime.jobs import run_job

if __name__ == "__main__":
    with for_good():
        from sabal.stages.after_training import after_training

    run_job(__doc__, AfterTraining, after_training)
