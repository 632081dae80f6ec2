"""`sabal run`: Snakemake, with all the cores and without its account of each job."""

import io
import json
import logging
import os
import re
import sys
import tempfile
from argparse import ArgumentError, ArgumentParser, Namespace
from contextlib import redirect_stderr
from pathlib import Path
from typing import NoReturn

from snakemake.cli import args_to_api, parse_args, parse_config
from snakemake.common import SNAKEFILE_CHOICES, get_appdirs
from snakemake.exceptions import CliException
from snakemake.logging import logger
from snakemake_interface_logger_plugins.common import LogEvent

from sabal.config.yaml_text import Document
from sabal.errors import SabalError
from sabal.project import STATE, WORKFLOW

_FOR_A_CLUSTER = ("--profile", "--executor")
_SUBMITTED = re.compile(r"submitted with SLURM jobid (\S+) \(log: .*/([a-z]+)-\d{8}-")
# What Snakemake adds when the rule `all` has already named the causes, or a job is about to be tried again.
_ECHO = re.compile(
    r"(?s).*(results/code/[0-9a-f]{16}/scripts/|Exiting because a job|At least one job did not complete|Complete log"
    r"|output files of rule published|Exception in run_job|in a SLURM job context)"
)


def run(options: list[str]) -> NoReturn:
    defaults = [] if any(option.startswith(_FOR_A_CLUSTER) for option in options) else ["--cores", "all"]
    if not any(choice.exists() for choice in SNAKEFILE_CHOICES):
        defaults += ["--snakefile", str(WORKFLOW)]
    if "--verbose" not in options:
        logger.addFilter(_is_news)
    sys.argv = ["snakemake", *options]  # as the controller quotes them in its advice
    only, options = _take_only(options)
    parser, arguments = _parsed([*defaults, *options])
    if only:
        arguments.config = [*(arguments.config or ()), f"only={json.dumps(only, ensure_ascii=False)}"]
    _find_room_for_caches(Path(arguments.directory or "."))
    for file in arguments.configfile or ():  # Snakemake reads these first, and would answer with a traceback
        Document(Path(file).absolute()).read()
    sys.exit(0 if args_to_api(arguments, parser) else 1)


def _take_only(options: list[str]) -> tuple[list[str], list[str]]:
    parser = ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    parser.add_argument("--only", nargs="+", action="extend", default=[])
    try:
        own, others = parser.parse_known_args(options)
    except ArgumentError:
        raise SabalError("--only needs the names of one or more experiments") from None
    return own.only, others


def _find_room_for_caches(study: Path) -> None:
    """Snakemake cannot start without a cache in the user's home, which may be read-only or full."""
    cache = Path(get_appdirs().user_cache_dir)
    try:
        cache.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=cache).close()
    except OSError:
        os.environ["XDG_CACHE_HOME"] = str((study / STATE / "cache").absolute())


def _parsed(options: list[str]) -> tuple[ArgumentParser, Namespace]:
    try:
        with redirect_stderr(io.StringIO()) as usage:  # a hundred lines, and then the mistake
            parser, arguments = parse_args(options)
        parse_config(arguments.config)
    except (CliException, ValueError) as error:
        raise SabalError(str(error)) from None
    except SystemExit as end:
        _, unknown, mistake = usage.getvalue().strip().rpartition("snakemake: error: ")
        sys.exit(end.code and mistake + "; options are Snakemake's, and settings belong in config.yaml" * bool(unknown))
    return parser, arguments


def _is_news(record: logging.LogRecord) -> bool:
    message = record.getMessage()
    if submitted := _SUBMITTED.search(message):
        record.msg, record.args = f"{submitted[2]}: Slurm job {submitted[1]}", ()
        return True
    event = getattr(record, "event", None)
    if event == LogEvent.JOB_INFO:  # shown for a user's own rules
        return not any(str(file).startswith(".sabal/") for file in (*vars(record)["output"], *vars(record)["log"]))
    if event == LogEvent.JOB_ERROR:
        message += str(getattr(record, "shellcmd", ""))
    return record.levelno >= logging.WARNING and not _ECHO.match(message)
