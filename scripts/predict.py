"""Labels the shards of a job."""

from sabal.imports import for_good
from sabal.records.work import Predict
from sabal.runtime.jobs import run_job

if __name__ == "__main__":
    with for_good():
        from sabal.stages.predict import predict

    run_job(__doc__, Predict, predict)
