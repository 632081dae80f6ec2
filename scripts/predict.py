"""Labels the shards of a job."""

from sabal.imports import for_good
from sabal.jobs import run_job

if __name__ == "__main__":
    with for_good():
        from sabal.evaluation.predict import predict

    run_job(__doc__, predict)
