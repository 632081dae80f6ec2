"""Builds or pulls the container image that a job file names, and records its hash."""

import argparse
import sys
from pathlib import Path

from sabal.errors import explain
from sabal.progress import log, log_to_terminal, logging_to
from sabal.runtime.image import prepare

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", type=Path)
    parser.add_argument("--log", type=Path, required=True)
    arguments = parser.parse_args()
    log_to_terminal()
    with logging_to(arguments.log):
        try:
            prepare(arguments.job, arguments.log, snapshot=Path(__file__).parents[1])
        except Exception as error:  # unlike the other stages, nothing can go on without this one
            log.error(explain(error))
            sys.exit(1)
