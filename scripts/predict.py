"""Labels the shards of a job."""

from sabal.evaluation.predict import predict
from sabal.jobs import run_job

if __name__ == "__main__":
    run_job(__doc__, predict)
