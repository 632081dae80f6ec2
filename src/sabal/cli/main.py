"""The `sabal` command. Each subcommand imports what it needs, so that the others start at once."""

import os
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sabal.errors import SabalError
from sabal.imports import for_good
from sabal.records.published import find_model, is_config_newer

if TYPE_CHECKING:
    from sabal.config.schema import Labels
    from sabal.models.predictor import Predictor

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"sabal {version('sabal')}")
        raise typer.Exit


@app.callback()
def main(
    _: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """From labelled images to a trained PyTorch classifier and one HTML report."""


Tables = Annotated[
    list[Path] | None, typer.Option(help="A table, unless folders name the classes. Repeat it for several.")
]
ImageColumn = Annotated[str | None, typer.Option(help="The table's column of images, by name or number.")]
LabelColumns = Annotated[
    list[str] | None, typer.Option(help="Its column of labels or numbers. Repeat it for several 0/1 columns.")
]
GroupColumn = Annotated[str | None, typer.Option(help="Its column of patients or sites, or none.")]
Sheet = Annotated[str | None, typer.Option(help="Its sheet, in a workbook.")]
Excluded = Annotated[list[str] | None, typer.Option(help="A pattern of files to leave out. May be repeated.")]


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(help="The study's folder. Nothing in it is overwritten.")],
    data: Annotated[str | None, typer.Option(help="A folder or archive of images, or a built-in dataset.")] = None,
    labels: Tables = None,
    image_column: ImageColumn = None,
    label_column: LabelColumns = None,
    group_column: GroupColumn = None,
    split_column: Annotated[str | None, typer.Option(help="Its column of train, val and test, or none.")] = None,
    sheet: Sheet = None,
    exclude: Excluded = None,
    classes: Annotated[list[str] | None, typer.Option("--class", help="A class to keep. Repeat it for each.")] = None,
    task: Annotated[
        str | None, typer.Option(help="single-label, multi-label or regression, if the table is not to decide.")
    ] = None,
) -> None:
    """Make a study's folder, with a config that suits the data."""
    from sabal.cli.init import init
    from sabal.config.study import Packing

    with _one_message():
        table = _table(
            labels, image=image_column, label=label_column, group=group_column, split=split_column, sheet=sheet
        )
        wanted = Packing(classes=list(dict.fromkeys(classes or ())) or None, labels=table, exclude=exclude or None)
        for line in init(folder, data, wanted, task):
            typer.echo(line)
    typer.echo(f"Look through {folder / 'config.yaml'}, then:\n\n    cd {shlex.quote(str(folder))} && sabal run\n")


@app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def run(context: typer.Context) -> None:
    """Run the study in this folder, on all cores.

    With --only EXPERIMENT..., just those are run, and the others are left as they are.
    Other options go to Snakemake, such as --dry-run, --configfile FILE, --cores N and --profile slurm.
    With --verbose, Snakemake's account of each job is shown too.
    """
    with for_good():
        from sabal.cli.run import run

    with _one_message():
        run(context.args)


@app.command()
def status() -> None:
    """Show how far each experiment of the study in this folder has come, and what it waits for."""
    from sabal.cli.status import status

    with _one_message():
        for line in status():
            typer.echo(line)


@app.command()
def clean(
    delete: Annotated[bool, typer.Option("--delete", help="Delete what is listed.")] = False,
    configfile: Annotated[
        list[Path] | None, typer.Option(help="A config whose results are kept. Repeat it for several.")
    ] = None,
    earlier_versions: Annotated[
        bool, typer.Option("--earlier-versions", help="Also list models that an earlier sabal made.")
    ] = False,
) -> None:
    """List the stored results that config.yaml no longer uses."""
    from sabal.cli.clean import clean

    with _one_message():
        for line in clean(configfile or [Path("config.yaml")], delete, earlier_versions):
            typer.echo(line)


@app.command()
def check(
    configfile: Annotated[Path, typer.Option(help="The study's config.")] = Path("config.yaml"),
    profile: Annotated[Path, typer.Option(help="The folder of the Snakemake profile.")] = Path("slurm"),
    gpu_job: Annotated[bool, typer.Option("--gpu-job", help="Try the image on a GPU, in a one-minute job.")] = False,
) -> None:
    """Say whether this machine and cluster can run the study, and what to change if not."""
    from sabal.cli import check as checks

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
    explain: Annotated[Path | None, typer.Option(help="A folder in which to write each image's heat map.")] = None,
    trust_code: TrustCode = False,
) -> None:
    """Label images. Writes CSV to standard output, and exits with 1 if any image got no answer."""
    with _one_message():
        if explain and any(explain.resolve().is_relative_to(path.resolve()) for path in paths):
            raise SabalError(f"{explain} is among the images, where sabal never writes; name another folder")
        predictor = _predictor(model, trust_code)
        from sabal.cli.predict import write_table

        is_whole = write_table(predictor, predictor.predict(*paths), explain)
    raise typer.Exit(0 if is_whole else 1)


@app.command()
def evaluate(
    model: Model,
    path: Annotated[
        str, typer.Argument(help="A folder, archive or address of labelled images, or a built-in dataset.")
    ],
    labels: Tables = None,
    image_column: ImageColumn = None,
    label_column: LabelColumns = None,
    group_column: GroupColumn = None,
    sheet: Sheet = None,
    exclude: Excluded = None,
    as_json: Annotated[bool, typer.Option("--json", help="Write one JSON object.")] = False,
    trust_code: TrustCode = False,
) -> None:
    """Score a model on labelled images, matching their classes to its own by name."""
    from sabal.cli.init import with_options
    from sabal.config.study import Packing

    with _one_message():
        table = _table(labels, image=image_column, label=label_column, group=group_column, sheet=sheet)
        table = table and table.model_copy(update={"split": "none", "group": table.group or "none"})
        predictor = _predictor(model, trust_code)
        from sabal.cli import evaluate as scoring

        try:
            found = scoring.evaluate(predictor, path, Packing(labels=table, exclude=exclude or None))
        except SabalError as error:
            raise SabalError(f"{path}: {with_options(str(error))}") from None
    typer.echo(
        scoring.as_json(found, predictor.classes) if as_json else "\n".join(scoring.as_text(found, predictor.problem))
    )
    for line in found.warnings():
        typer.echo(line, err=True)


@app.command()
def export(
    model: Model, file: Annotated[Path, typer.Argument(help="The .onnx file to write.")], trust_code: TrustCode = False
) -> None:
    """Write a model as ONNX, with its normalisation and class names."""
    with _one_message():
        if file.suffix.lower() != ".onnx":
            raise SabalError(f"{file}: expected a name that ends in .onnx")
        source = _find(model)
        with for_good():
            from sabal.models.export import export_onnx
            from sabal.models.file import load_model

            export_onnx(load_model(source, trust_code), file)  # which imports far more


def _table(files: list[Path] | None, **options: object) -> "Labels | None":
    from sabal.config.schema import Labels

    given = {key: value for key, value in options.items() if value}
    if given and not files:
        raise SabalError("columns and sheets are those of a table; name it with --labels")
    return Labels.checked({"file": list(map(str, files))} | given) if files else None


def _predictor(model: str, trust_code: bool) -> "Predictor":
    file = _find(model)
    with for_good():
        from sabal.models.file import load_model
        from sabal.models.inference import Inference
        from sabal.models.predictor import Predictor
        from sabal.parallel import available_cores

    device = os.environ.get("SABAL_DEVICE", "auto")
    inference = Inference.claiming(device, load_model(file, trust_code), available_cores())
    for note in inference.model.finish.notes:
        typer.echo(f"{model}: {note}", err=True)
    return Predictor(inference)


def _find(model: str) -> Path:
    file = find_model(model)
    if not Path(model).exists() and is_config_newer():
        typer.echo(f'config.yaml has been edited since the last run; "{model}" is the model of that run.', err=True)
    return file


@contextmanager
def _one_message() -> Iterator[None]:
    try:
        yield
    except (SabalError, OSError) as error:
        sys.exit(str(error))
    except ModuleNotFoundError as error:
        sys.exit(f"This needs {error.name}, and this environment has the controller alone; install all of sabal.")
