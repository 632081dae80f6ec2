"""The schema of the config."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, PositiveFloat, field_validator

from sabal.errors import suggest
from sabal.study.recipes import RECIPES
from sabal.study.section import Section
from sabal.study.settings import Settings, Share
from sabal.study.yaml_text import as_meant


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
    return [value] if isinstance(value, str) else value


Name = Annotated[str, AfterValidator(_usable_as_folder)]
Names = Annotated[list[str], Field(min_length=1), AfterValidator(_distinct), BeforeValidator(_one_or_many)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]


class Split(Section):
    val: Share | None = None
    seed: Seed = 0


class Dataset(Section):
    source: str
    classes: Names | None = None
    split: Split = Field(default_factory=Split)
    flip: bool | None = None


class Experiment(Settings):
    """A recipe, and any of its settings that should differ."""

    recipe: str
    dataset: Names | None = None
    model: str = ""

    @field_validator("recipe")
    @classmethod
    def _known_recipe(cls, recipe: str) -> str:
        if recipe not in RECIPES:
            raise ValueError(f'unknown recipe "{recipe}"; {suggest(recipe, RECIPES)}')
        return recipe

    @field_validator("model_args", mode="before")
    @classmethod
    def _typed_arguments(cls, arguments: Any) -> Any:
        return as_meant(arguments)

    @classmethod
    def advice_on(cls, unknown_key: str) -> str:
        if unknown_key in ("seed", "seeds"):
            return "seeds are shared by all experiments: write seeds: [0, 1] at the top level"
        return super().advice_on("lr" if unknown_key == "learning_rate" else unknown_key)

    @property
    def overrides(self) -> dict[str, Any]:
        return self.model_dump(include=set(Settings.model_fields), exclude_unset=True)


class Config(Section):
    datasets: Annotated[dict[Name, Dataset], Field(min_length=1)]
    experiments: Annotated[dict[Name, Experiment], Field(min_length=1)]
    seeds: Annotated[list[Seed], Field(min_length=1), AfterValidator(_distinct)] = [0]

    # Where and how the work is done. None of these is part of a result's key.
    mirror: str | None = None
    cache: str | None = None
    image: str | None = None
    device: Literal["auto", "cpu", "cuda"] = "auto"
    checkpoint_seconds: PositiveFloat = 300
