"""Scores the saved models of a job."""

from sabal.evaluation.run import evaluate
from sabal.jobs import run_job

if __name__ == "__main__":
    run_job(__doc__, evaluate)
