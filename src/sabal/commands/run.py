"""`sabal run`: Snakemake, with all the cores and without its account of each job."""

import logging
import re
import sys
from typing import NoReturn

from snakemake.cli import main
from snakemake.common import SNAKEFILE_CHOICES
from snakemake.logging import logger
from snakemake_interface_logger_plugins.common import LogEvent

from sabal.project import WORKFLOW

_FOR_A_CLUSTER = ("--profile", "--executor")
_SUBMITTED = re.compile(r"submitted with SLURM jobid (\S+) \(log: .*/([a-z]+)-\d{8}-")
# What Snakemake adds when the rule `all` has already named the causes, or a job is about to be tried again.
_ECHO = re.compile(
    r"(?s).*(results/code/[0-9a-f]{16}/scripts/|Exiting because a job|At least one job did not complete|Complete log)"
)


def run(options: list[str]) -> NoReturn:
    defaults = [] if any(option.startswith(_FOR_A_CLUSTER) for option in options) else ["--cores", "all"]
    if not any(choice.exists() for choice in SNAKEFILE_CHOICES):
        defaults += ["--snakefile", str(WORKFLOW)]
    if "--verbose" not in options:
        logger.addFilter(_is_news)
    sys.argv = ["snakemake", *options]  # as the controller quotes them in its advice
    main([*defaults, *options])
    raise AssertionError("Snakemake exits by itself")


def _is_news(record: logging.LogRecord) -> bool:
    message = record.getMessage()
    if submitted := _SUBMITTED.search(message):
        record.msg, record.args = f"{submitted[2]}: Slurm job {submitted[1]}", ()
        return True
    if getattr(record, "event", None) == LogEvent.JOB_ERROR:
        message += str(getattr(record, "shellcmd", ""))
    return record.levelno >= logging.WARNING and not _ECHO.match(message)
