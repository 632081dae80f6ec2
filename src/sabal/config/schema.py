"""The schema of the config."""

import math
import re
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PositiveFloat,
    TypeAdapter,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WithJsonSchema,
    WrapValidator,
    field_validator,
    model_validator,
)

from sabal.config.grid import read_axes
from sabal.config.measures import MEASURES
from sabal.config.recipes import AUTO, RECIPES
from sabal.config.section import Section
from sabal.config.settings import Settings, Share, Size
from sabal.config.tasks import SINGLE_LABEL, TASKS
from sabal.config.yaml_text import as_meant
from sabal.errors import suggest

MOST_CHANNELS = 64


def _usable_as_folder(name: str) -> str:
    if not re.fullmatch(r"\w[\w .+=,()-]{0,79}", name):
        raise ValueError(
            "a name becomes a folder: start with a letter or digit, and use at most 80 letters, digits, "
            "spaces and . _ + = , ( ) -"
        )
    return str(name)


def _distinct(values: list[Any]) -> list[Any]:
    seen = set()
    for value in values:
        if value in seen:
            raise ValueError(f"{value} is listed twice; remove one")
        seen.add(value)
    return values


def _one_or_many(value: Any) -> Any:
    return [value] if isinstance(value, str | int) else value


def _with_a_bracket(pattern: str) -> str:
    try:
        brackets = re.compile(pattern).groups
    except re.error as error:
        raise ValueError(f"not a regular expression ({error}); put it in single quotes, like '^(.+?)_'") from None
    if not brackets:
        raise ValueError("put round brackets around the part of the name that is the group, like '^(.+?)_'")
    return pattern


def _list_or_mapping(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    """Says what is wrong once, where pydantic would for each form."""
    try:
        classes = validate(value)
    except ValidationError:
        raise ValueError(
            "expected the classes to keep, like [a, b], or new names for them, like {sound: ok, faulty: [crack, dent]}"
        ) from None
    _distinct(classes if isinstance(classes, list) else [old for olds in classes.values() for old in olds])
    return classes


def new_names(classes: "Classes") -> dict[str, str]:
    """For each class of a source that is kept, what it is to be called."""
    if isinstance(classes, list):
        return {name: name for name in classes}
    return {old: new for new, olds in classes.items() for old in olds}


def _file_or_settings(value: Any) -> Any:
    return {"file": value} if isinstance(value, str | list) else value


def _yes_no_or_any(value: Any) -> Any:
    try:
        return value if value in (None, "any") else TypeAdapter(bool).validate_python(value)
    except ValidationError:
        raise ValueError("expected false, true (left and right do not matter) or any (nor do up and down)") from None


def _known_measure(name: str) -> str:
    measure = re.sub("[ -]", "_", name.lower())
    if measure not in MEASURES:
        raise ValueError(f'unknown score "{name}"; {suggest(measure, MEASURES)}')
    return measure


def _known_task(name: str) -> str:
    task = {"multilabel": "multi-label"}.get(name.lower(), re.sub("[ _]", "-", name.lower()))
    if task not in TASKS:
        raise ValueError(f'unknown task "{name}"; {suggest(task, TASKS)}')
    return task


TaskName = Annotated[str, AfterValidator(_known_task), WithJsonSchema({"enum": list(TASKS)})]
Measure = Annotated[str, AfterValidator(_known_measure), WithJsonSchema({"enum": list(MEASURES)})]
Name = Annotated[str, AfterValidator(_usable_as_folder)]
Names = Annotated[
    list[str],
    Field(min_length=1),
    AfterValidator(_distinct),
    BeforeValidator(_one_or_many, json_schema_input_type=str | list[str | float | bool]),
]
Classes = list[str] | dict[str, list[str]]  # those to keep, or new names with the classes that each stands for
_Members = Annotated[
    list[str],
    Field(min_length=1),
    BeforeValidator(_one_or_many, json_schema_input_type=str | float | bool | list[str | float | bool]),
]
_ChosenClasses = Annotated[
    _Members | dict[Annotated[str, Field(min_length=1)], _Members], WrapValidator(_list_or_mapping)
]
Column = Annotated[str, WithJsonSchema({"type": ["string", "integer"]})]  # its name, or its number from 1
Columns = Annotated[
    list[str],
    Field(min_length=1),
    AfterValidator(_distinct),
    BeforeValidator(_one_or_many, json_schema_input_type=Column | list[Column]),
]
Channels = Annotated[
    list[Annotated[int, Field(ge=0)]], Field(min_length=1, max_length=MOST_CHANNELS), AfterValidator(_distinct)
]
Seed = Annotated[int, Field(ge=0, lt=2**32)]


class Split(Section):
    val: Share | None = None
    test: Annotated[float, Field(gt=0, lt=1)] | None = None
    seed: Seed = 0

    @model_validator(mode="after")
    def _leaves_training_images(self) -> Self:
        if (self.val or 0) + (self.test or 0) >= 1:
            raise ValueError("val and test leave nothing to train on; make their sum less than 1")
        return self


class Labels(Section):
    file: Names
    image: Column | None = None
    label: Columns | None = None  # several are a 0/1 column for each class
    group: Column | None = None
    split: Column | None = None
    sheet: str | None = None
    by: Columns | None = None


class SourceEntry(Section):
    """Labelled images."""

    source: str
    labels: Annotated[
        Labels | None, BeforeValidator(_file_or_settings, json_schema_input_type=str | list[str] | Labels | None)
    ] = None
    classes: _ChosenClasses | None = None
    exclude: Names | None = None
    group_from_name: Annotated[str, AfterValidator(_with_a_bracket)] | None = None


class DatasetEntry(SourceEntry):
    task: TaskName = SINGLE_LABEL
    size: Size = None
    channels: Channels | None = None
    external: dict[Name, SourceEntry] = {}
    split: Split = Field(default_factory=Split)
    flip: Annotated[bool | Literal["any"] | None, BeforeValidator(_yes_no_or_any)] = None


class Threshold(Section):
    label: str = Field(alias="class")
    recall: Annotated[float, Field(gt=0, lt=1)] | None = None
    precision: Annotated[float, Field(gt=0, lt=1)] | None = None

    @model_validator(mode="after")
    def _has_one_aim(self) -> Self:
        if (self.recall is None) == (self.precision is None):
            raise ValueError("give either recall or precision, like {class: faulty, recall: 0.95}")
        return self


class Experiment(Settings):
    """A recipe, and any of its settings that should differ."""

    recipe: Annotated[str, WithJsonSchema({"enum": [AUTO, *RECIPES]})]
    dataset: Names | None = None
    model: str = ""
    grid: Annotated[
        dict[str, list[Any]],
        BeforeValidator(read_axes, json_schema_input_type=dict[str, list[Any] | dict[str, list[Any]]]),
    ] = {}
    folds: Annotated[int, Field(ge=2, le=100)] | None = None
    select_by: Measure | None = None
    threshold: Threshold | None = None
    effort: Literal["low", "medium", "high"] = "medium"

    @field_validator("recipe")
    @classmethod
    def _known_recipe(cls, recipe: str) -> str:
        if recipe not in (AUTO, *RECIPES):
            raise ValueError(f'unknown recipe "{recipe}"; {suggest(recipe, (AUTO, *RECIPES))}')
        return recipe

    @field_validator("model_args", "loss_args", mode="before")
    @classmethod
    def _typed_arguments(cls, arguments: Any) -> Any:
        return as_meant(arguments)

    @classmethod
    def advice_on(cls, unknown_key: str) -> str:
        if unknown_key in ("seed", "seeds"):
            return "seeds are shared by all experiments: write seeds: [0, 1] at the top level"
        if unknown_key == "baseline":
            return "write baseline: and an experiment's name at the top level"
        return super().advice_on("lr" if unknown_key == "learning_rate" else unknown_key)

    @property
    def overrides(self) -> dict[str, Any]:
        return self.model_dump(include=set(Settings.model_fields), exclude_unset=True)

    @property
    def is_search(self) -> bool:
        return bool(self.grid or self.folds)

    @property
    def runs_per_seed(self) -> int:
        return math.prod(map(len, self.grid.values())) * (self.folds or 1) + bool(self.folds)


class Collection(Section):
    source: str
    experiment: str
    dataset: str | None = None


class Config(Section):
    datasets: Annotated[dict[Name, DatasetEntry], Field(min_length=1)]
    experiments: Annotated[dict[Name, Experiment], Field(min_length=1)]
    predict: dict[Name, Collection] = {}
    seeds: Annotated[list[Seed], Field(min_length=1), AfterValidator(_distinct)] = [0]
    select_by: Measure | None = None
    baseline: str | None = None

    # Where and how the work is done. None of these is part of a result's key.
    mirror: str | None = None
    cache: str | None = None
    image: str | None = None
    device: Literal["auto", "cpu", "cuda"] = "auto"
    checkpoint_seconds: PositiveFloat = 120

    @classmethod
    def advice_on(cls, unknown_key: str) -> str:
        if unknown_key in Experiment.model_fields and unknown_key != "dataset":
            return "it belongs inside an experiment"
        return super().advice_on(unknown_key)
