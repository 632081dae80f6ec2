"""The `sabal` command. Each subcommand imports what it needs, so that the others start at once."""

import csv
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from sabal.errors import SabalError
from sabal.study.lookup import find_model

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


Model = Annotated[str, typer.Argument(help="A model file, a run's folder, or an experiment of the study here.")]
TrustCode = Annotated[bool, typer.Option("--trust-code", help="Run the network's source that the model file carries.")]


@app.command()
def predict(
    model: Model,
    paths: Annotated[list[Path], typer.Argument(help="Images, or folders of them.")],
    trust_code: TrustCode = False,
) -> None:
    """Label images. Writes CSV to standard output, and exits with 1 if any file could not be read."""
    from sabal.files import as_cell
    from sabal.jobs import available_cores

    with _one_message():
        file = find_model(model)
        from sabal.models.devices import choose_device
        from sabal.models.model_file import load_classifier
        from sabal.models.predictor import Predictor

        device = choose_device(os.environ.get("SABAL_DEVICE", "auto"), available_cores())
        predictions = Predictor(device.place(load_classifier(file, trust_code))).predict(*paths)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(["file", "predicted", "confidence"])
    unread = 0
    for each in predictions:
        writer.writerow([as_cell(each.file), as_cell(each.predicted), each.confidence and round(each.confidence, 6)])
        unread += each.predicted is None
        if each.note:
            typer.echo(f"{each.file}: {each.note}", err=True)
    raise typer.Exit(1 if unread else 0)


@app.command()
def export(
    model: Model, file: Annotated[Path, typer.Argument(help="The .onnx file to write.")], trust_code: TrustCode = False
) -> None:
    """Write a model as ONNX, with its normalisation and class names."""
    with _one_message():
        if file.suffix.lower() != ".onnx":
            raise SabalError(f"{file}: expected a name that ends in .onnx")
        source = find_model(model)
        from sabal.models.export import export_onnx
        from sabal.models.model_file import load_classifier

        export_onnx(load_classifier(source, trust_code), file)


@contextmanager
def _one_message() -> Iterator[None]:
    try:
        yield
    except (SabalError, OSError) as error:
        sys.exit(str(error))
