"""`sabal init`: a new study's folder."""

import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import yaml

from sabal.config.auto import is_uneven
from sabal.config.catalogue import CATALOGUE
from sabal.config.checks import check_source_file
from sabal.config.study import Packing
from sabal.config.tasks import REGRESSION, SINGLE_LABEL, TASKS
from sabal.errors import SabalError, suggest
from sabal.files import write_bytes
from sabal.project import PROJECT, SCHEMA

if TYPE_CHECKING:
    from sabal.cli.first_look import FirstLook

_SNAKEFILE = """\
# sabal's rules, from wherever it is installed. `sabal run` and `snakemake` both start here.

from sabal.project import WORKFLOW


module pipeline:
    snakefile:
        WORKFLOW


use rule * from pipeline


# Add rules of your own below. With results/summary.csv among its inputs, a rule runs after the study.
# Try this one with: sabal run results/lines.txt
#
# rule count_lines:
#     input:
#         "results/summary.csv",
#     output:
#         "results/lines.txt",
#     shell:
#         "wc -l {input} > {output}"
"""
_COPIED = (SCHEMA, "slurm/config.yaml", "slurm/controller.sbatch")
_FEW_IMAGES = 1000
_FOR_FOLDS = 10  # images in each class, and groups


def init(folder: Path, data: str | None, wanted: Packing, task: str | None = None) -> Iterator[str]:
    """Yields what it has to say. Nothing is written until the data has been understood."""
    if task and task not in TASKS:
        raise SabalError(f'--task: unknown task "{task}"; {suggest(task, TASKS)}')
    if task == REGRESSION and wanted.classes:
        raise SabalError("--class: a number has no classes; leave it out")
    of_files = {"--labels": wanted.labels, "--exclude": wanted.exclude}
    for option, value in (of_files | {"--class": wanted.classes, "--task": task}).items():
        if value and (data is None or not Path(data).exists() or (option in of_files and data.endswith(".npz"))):
            raise SabalError(f"{option} needs --data, with the folder or archive of the images")
    if data is None:
        config = (PROJECT / "config.yaml").read_text("utf-8")
    elif os.path.lexists(folder / "config.yaml"):
        raise SabalError(
            f"{folder / 'config.yaml'} exists, and is left as it is; add the data to it, or name another folder"
        )
    elif not Path(data).exists() and (data in CATALOGUE or "://" in data):
        config = _config(data if data in CATALOGUE else "images", {"source": data}, None)
    else:
        found = _look_at(Path(data), wanted, task, folder)
        yield from found.description
        dataset: dict[str, object] = {"source": _as_seen_from(folder, data)}
        if found.task != SINGLE_LABEL:
            dataset["task"] = found.task
        if found.labels:
            tables = [_as_seen_from(folder, file) for file in found.labels.file]
            given = found.labels.model_copy(update={"file": tables}).model_dump(exclude_none=True)
            dataset["labels"] = {key: _as_typed(value) for key, value in given.items()}
        dataset |= {key: value for key, value in (("exclude", wanted.exclude), ("classes", wanted.classes)) if value}
        name = re.sub(r"\W+", "-", Path(data).resolve().name.partition(".")[0]).strip("-")[:40]
        config = _config(name or "images", dataset | {"size": list(found.size)}, found)

    files = {"config.yaml": config.encode(), "Snakefile": _SNAKEFILE.encode()}
    files |= {name: (PROJECT / name).read_bytes() for name in _COPIED}
    for name, content in files.items():
        if os.path.lexists(folder / name):
            yield f"Kept {folder / name}, which was there already."
        else:
            write_bytes(folder / name, content)


def _look_at(source: Path, wanted: Packing, task: str | None, folder: Path) -> "FirstLook":
    for path in (source, *wanted.tables):
        if not path.exists():
            raise SabalError(f"there is no file or folder {path}")
    if source.is_file():
        check_source_file(source)
    elif folder.resolve().is_relative_to(source.resolve()):
        raise SabalError(f"{folder} is inside {source}, and sabal never writes among your images; name another folder")
    from sabal.cli.first_look import first_look  # NumPy and Pillow, which nothing else here needs

    try:
        return first_look(source, wanted, task)
    except SabalError as error:
        raise SabalError(f"{source}: {with_options(str(error))}") from None


def with_options(message: str) -> str:
    """There is no config yet, so each of its lines that a message shows becomes the options that write it."""

    def repeated(line: re.Match[str]) -> str:
        option = "--class" if line[1] == "classes" else "--exclude"
        values = yaml.load(line[2], yaml.BaseLoader)
        return " ".join(f"{option} {shlex.quote(value)}" for value in values)

    message = re.sub(r"\blabels\.(image|label|group|split)\b:?", r"--\1-column", message)
    message = re.sub(r"(?:give the dataset|set) task: ", "give --task ", message)
    message = re.sub(r"labels: {file.*?}", "--labels FILE", message.replace("labels.sheet", "--sheet"))
    return re.sub(r'\b(classes|exclude): (\[(?:(?:[\w./-]+|"(?:[^"\\]|\\.)*")(?:, |(?=\])))+\])', repeated, message)


def _as_typed(value: str | list[str]) -> object:
    """One table or column needs no list, and a column's number no quotes."""
    if isinstance(value, list):
        return _as_typed(value[0]) if len(value) == 1 else value
    return int(value) if re.fullmatch("[1-9][0-9]*", value) else value


def _as_seen_from(folder: Path, path: str) -> str:
    if Path(path).is_absolute():
        return path
    relative = os.path.relpath(Path(path).resolve(), folder.resolve())
    return relative if relative.startswith("..") else f"./{relative}"  # or `mnist` would mean the built-in one


def _config(name: str, dataset: dict[str, object], found: "FirstLook | None") -> str:
    extras = ""
    notes = []
    if found and found.images < _FEW_IMAGES and min(found.smallest, found.groups or _FOR_FOLDS) >= _FOR_FOLDS:
        extras += ", folds: 5"
        notes.append("  # With so few images, folds judge a model better than one validation set does.")
    if found and is_uneven(list(found.sizes.values())):
        extras += ", class_weights: balanced"
        notes.append("  # The classes differ much in size, so each is given the same weight.")
    experiments = [f"  quick: {{recipe: fast{extras}}}  # a small network from scratch, in seconds"]
    if found:
        experiments.append(
            "  best: {recipe: auto}  # pretrained, in minutes; downloads 135 MB. Add effort: low, or high for a GPU"
        )
    else:
        experiments.append("  # best: {recipe: auto}  # the most accurate, in minutes; downloads 135 MB")
    inner_on_one_line = None if len(dataset) > 1 else False  # but never the dataset itself, which a comment continues
    entry = yaml.safe_dump(
        {name: dataset}, default_flow_style=inner_on_one_line, sort_keys=False, allow_unicode=True, width=10**6
    )
    lines = [
        f"# yaml-language-server: $schema={SCHEMA}",
        "# Edit this and run again: only what changed is computed. Paths start at this file's folder.",
        "",
        "datasets:",
        *(f"  {line}" for line in entry.splitlines()),
        *([f"    # task: {REGRESSION}  # if the labels are grades or amounts"] if found and found.has_grades else []),
        "    # flip: true  # if an image mirrored left to right keeps its label; any, if one upside down does too",
        "",
        "experiments:",
        *notes,
        *experiments,
        "",
        "seeds: [0]  # add more, like [0, 1, 2], to see how much of a difference is luck",
    ]
    return "\n".join(lines) + "\n"
