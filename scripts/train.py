"""Trains the runs of a job. Exits with 75 if it is interrupted."""

from functools import partial

from sabal.imports import for_good
from sabal.records.work import Train
from sabal.runtime.jobs import run_job
from sabal.signals import Requests

if __name__ == "__main__":
    requests = Requests()
    requests.listen()  # before torch's import, which a signal must not cut short

    with for_good():
        from sabal.stages.train import progress_of, train

    run_job(__doc__, Train, partial(train, requests=requests), progress_of, requests)
