"""Scores the saved models of a job."""

from sabal.imports import for_good
from sabal.records.work import Evaluate
from sabal.runtime.jobs import run_job

if __name__ == "__main__":
    with for_good():
        from sabal.stages.evaluate import evaluate

    run_job(__doc__, Evaluate, evaluate)
