"""The `sabal` command. Each subcommand imports what it needs, so that the others start at once."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)


@app.callback()
def main() -> None:
    """From labelled images to a trained PyTorch classifier and one HTML report."""


@app.command()
def check(
    configfile: Annotated[Path, typer.Option(help="The study's config.")] = Path("config.yaml"),
    profile: Annotated[Path, typer.Option(help="The folder of the Snakemake profile.")] = Path("slurm"),
    gpu_job: Annotated[bool, typer.Option("--gpu-job", help="Try the image on a GPU, in a one-minute job.")] = False,
) -> None:
    """Say whether this machine and cluster can run the study, and what to change if not."""
    from sabal.control import check as checks

    all_ok = True
    for finding in checks.check(configfile, profile / "config.yaml", gpu_job):
        typer.echo(f"{'ok  ' if finding.ok else 'FAIL'}  {finding.subject}: {finding.text}")
        all_ok &= finding.ok
    raise typer.Exit(0 if all_ok else 1)
