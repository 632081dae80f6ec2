"""Fetches the datasets and the pretrained weights of a job, and checks their content."""

from sabal.data.sources.download import download
from sabal.runtime.jobs import Task, run_job


def perform(task: Task, threads: int) -> None:
    if "model" in task:
        from sabal.models.networks.fetch_weights import fetch_weights  # only this needs torch

        fetch_weights(task)
    else:
        download(task, threads)


if __name__ == "__main__":
    run_job(__doc__, perform)
