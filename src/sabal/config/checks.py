"""The mistakes in a config that its schema cannot see, as far as they can be found without opening the data."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sabal.config import auto
from sabal.config.catalogue import CATALOGUE
from sabal.config.recipes import AUTO, RECIPES, DatasetFacts, with_overrides
from sabal.config.schema import DatasetEntry, Experiment, SourceEntry, new_names
from sabal.config.settings import PRETRAINED, is_own
from sabal.config.tasks import MULTI_LABEL, REGRESSION, SINGLE_LABEL, Task
from sabal.errors import ConfigError, suggest
from sabal.project import RESULTS

if TYPE_CHECKING:
    from sabal.config.study import Study

MOST_RUNS = 5_000
_SOURCE_SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".npz")


def check(study: "Study") -> None:
    datasets = study.config.datasets
    expected = {}
    for name, entry in datasets.items():
        with study.document.placing_mistakes("datasets", name):
            _check_task(entry)
            if entry.source in CATALOGUE:
                expected[name] = _check_built_in(study, name)
            else:
                _check_own(study, entry)
        for other, external in entry.external.items():
            with study.document.placing_mistakes("datasets", name, "external", other):
                _check_external(study, external)
    for name, experiment in study.config.experiments.items():
        for dataset in experiment.dataset or ():
            _require_entry(dataset, "datasets", datasets, "experiments", name, "dataset")
        with study.document.placing_mistakes("experiments", name):
            _check_effort(experiment)
            _check_measure(experiment.select_by, [study.task_of(each) for each in study.datasets_of(name)])
    _check_measure(study.config.select_by, list(map(study.task_of, datasets)))
    if study.config.baseline:
        _require_entry(study.config.baseline, "experiments", study.config.experiments, "baseline")
    if study.run_count > MOST_RUNS:
        raise ConfigError(
            "experiments",
            message=f"with its datasets, grids, folds and seeds this study has {study.run_count:,} runs, "
            f"and sabal's limit is {MOST_RUNS:,}; try fewer values, or fewer seeds until the settings are chosen",
        )
    for dataset, name in study.pairs():
        with study.placing_mistakes_of(name):
            for trial in study.trials[name] or [study.as_written(name)]:
                _check_fit(trial.entry, dataset, study.task_of(dataset))
        if not study.trials[name]:
            study.own_code(study.as_written(name))
        for trial in study.trials[name]:
            study.own_code(trial)
            if (weights := study.settings(trial, expected.get(dataset)).weights) and weights != PRETRAINED:
                with study.placing_mistakes_of(name):
                    _require_file(study, weights, "weights")
    for name, collection in study.config.predict.items():
        _require_entry(collection.experiment, "experiments", study.config.experiments, "predict", name, "experiment")
        own = study.datasets_of(collection.experiment)
        if collection.dataset not in own and (collection.dataset or len(own) > 1):
            message = f"say which of the experiment's models to use; choose from {', '.join(own)}"
            raise ConfigError("predict", name, "dataset", message=message)
        _check_folder(study, Path(study.locate(collection.source)), "predict", name, "source")


def _check_task(entry: DatasetEntry) -> None:
    if entry.task == SINGLE_LABEL:
        if entry.classes and len(entry.classes) < 2:
            raise ConfigError("classes", message="a classifier needs two classes or more, like [a, b]")
    elif entry.source in CATALOGUE:
        raise ConfigError("task", message=f"{entry.source} is built in, and has one class for each image; remove this")
    elif not entry.labels and not entry.source.lower().endswith(".npz"):
        raise ConfigError("task", message=f"{entry.task} takes its labels from a table; add labels: {{file: ...}}")
    if entry.task == REGRESSION and entry.classes:
        raise ConfigError("classes", message="a number has no classes; remove this")
    if entry.task == REGRESSION and entry.labels and len(entry.labels.label or ()) > 1:
        advice = f"give each column a dataset of its own, or for 0/1 columns set task: {MULTI_LABEL}"
        raise ConfigError("labels", "label", message=f"regression learns one number; {advice}")


def _check_measure(name: str | None, tasks: list[Task]) -> None:
    known = dict.fromkeys(measure for task in tasks for measure in task.measures)
    if name and name not in known:
        raise ConfigError("select_by", message=f"{tasks[0].name} has no {name}; choose from {', '.join(known)}")


def _check_fit(entry: Experiment, dataset: str, task: Task) -> None:
    """A recipe's smoothing and usual loss give way to the task's own. What it is there to show cannot."""
    of_recipe = {name: value for name, value in RECIPES.get(entry.recipe, {}).items() if name in ("softmax", "loss")}
    given = entry.overrides | {"threshold": entry.threshold}
    if task.name == SINGLE_LABEL and given.get("loss") == "smooth-l1":
        raise ConfigError("loss", message=f'this loss is for numbers; give dataset "{dataset}" task: {REGRESSION}')
    for name, why in task.unfit.items():
        value = (of_recipe | given).get(name)
        if value and value != task.settled.get(name) and not (name == "loss" and is_own(str(value))):
            remedy = "remove this" if given.get(name) else "take another recipe, such as fast"
            raise ConfigError(
                name if given.get(name) else "recipe",
                message=f'{why}, and dataset "{dataset}" has task: {task.name}; {remedy}, or name other datasets '
                "with dataset:",
            )


def _check_effort(entry: Experiment) -> None:
    given = entry.model_fields_set - {"recipe", "dataset", "select_by", "threshold"}
    if entry.recipe != AUTO:
        if "effort" in given:
            raise ConfigError("effort", message="only recipe: auto takes this; remove it")
    elif chosen := sorted(given - {"effort"} - auto.FOR_ALL - auto.FOR_TRAINED):
        advice = "auto chooses this itself. Remove it, or take a recipe such as finetune"
        raise ConfigError(chosen[0], message=advice)
    else:
        with_overrides("finetune", entry.overrides)


def _check_built_in_source(entry: SourceEntry) -> None:
    classes = CATALOGUE[entry.source].classes
    for label in new_names(entry.classes or []):
        if label not in classes:
            raise ConfigError("classes", message=f'unknown class "{label}"; {suggest(label, classes)}')
    if entry.labels:
        raise ConfigError("labels", message=f"{entry.source} is built in; for your folder, write ./{entry.source}")
    _refuse_file_names(entry, f"{entry.source} is built in, and")


def _check_built_in(study: "Study", name: str) -> DatasetFacts:
    entry = study.config.datasets[name]
    _check_built_in_source(entry)
    if entry.channels:
        raise ConfigError("channels", message=f"{entry.source} is built in, and keeps its channels; remove this")
    if entry.split.test is not None:
        raise ConfigError("split", "test", message=f"{entry.source} has test images of its own; remove this")
    return facts_of_built_in(study, name)


def facts_of_built_in(study: "Study", name: str) -> DatasetFacts:
    entry = study.config.datasets[name]
    built_in = CATALOGUE[entry.source]
    packing = study.packing(name)
    kept = packing.renaming(built_in.classes)
    classes = list(dict.fromkeys(kept.values()))
    images = built_in.train_per_class * len(kept)
    val = round(images * (packing.val or 0))
    shape = (*entry.size, built_in.shape[2]) if entry.size else built_in.shape
    return DatasetFacts(name, classes, shape, images - val, val, 0, study.safe_flips(name))


def _check_external(study: "Study", entry: SourceEntry) -> None:
    if entry.labels and entry.labels.by:
        raise ConfigError("labels", "by", message="an external set is scored as a whole; remove this")
    if entry.source in CATALOGUE:
        _check_built_in_source(entry)
    else:
        _check_own(study, entry)


def _check_own(study: "Study", entry: SourceEntry) -> None:
    if entry.source.lower().endswith(".npz"):
        _refuse_file_names(entry, "a .npz file")
    if entry.labels:
        for file in entry.labels.file:
            _require_file(study, file, "labels", "file")
        if entry.group_from_name and entry.labels.group and entry.labels.group.lower() != "none":
            raise ConfigError("group_from_name", message="labels.group gives the groups too; remove one of the two")
        if entry.source.lower().endswith(".npz"):
            raise ConfigError("labels", message="a .npz file has labels of its own; remove this")
    if "://" in entry.source:
        if not entry.source.startswith(("http://", "https://")):
            raise ConfigError("source", message="expected a path, or an address that starts with http")
        return
    path = Path(study.locate(entry.source))
    if not path.exists() and "/" not in entry.source:
        near = [*CATALOGUE, *(other.name for other in path.parent.iterdir() if other.name[0] != ".")]
        message = f'unknown dataset "{entry.source}", and there is no {path}; {suggest(entry.source, near)}'
        raise ConfigError("source", message=message)
    if not path.is_file():
        _check_folder(study, path, "source")
    else:
        check_source_file(path)


def _refuse_file_names(entry: SourceEntry, source: str) -> None:
    for setting in ("exclude", "group_from_name"):
        if getattr(entry, setting):
            raise ConfigError(setting, message=f"{source} has no names of files; remove this")


def check_source_file(file: Path) -> None:
    if not file.name.lower().endswith(_SOURCE_SUFFIXES):
        raise ConfigError("source", message="expected a folder of images, or a zip, tar or .npz file")


def _check_folder(study: "Study", folder: Path, *place: str) -> None:
    if not folder.is_dir():
        raise ConfigError(*place, message=f"there is no folder {folder}")
    if any(own.resolve().is_relative_to(folder.resolve()) for own in (RESULTS, study.cache)):
        message = f"sabal would write into {folder}; put the images in a folder of their own"
        raise ConfigError(*place, message=message)


def _require_file(study: "Study", path: str, *place: str) -> None:
    if not Path(study.locate(path)).is_file():
        raise ConfigError(*place, message=f"there is no file {study.locate(path)}")


def _require_entry(name: str, section: str, entries: Mapping[str, Any], *place: str) -> None:
    if name not in entries:
        raise ConfigError(*place, message=f'"{name}" is not under {section}; {suggest(name, entries)}')
