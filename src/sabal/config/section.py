"""The base of every part of the config, and the wording of its mistakes."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from pydantic_core import ErrorDetails, PydanticCustomError

from sabal.errors import ConfigError, suggest

_EXPECTED = {
    "list_type": "expected a list, like [a, b]",
    "dict_type": "expected names with values, like {name: value}, with a space after each colon",
    "model_type": "expected settings, like {name: value}, with a space after each colon",
    "too_short": "expected at least one entry",
    "string_type": "expected text",
    "int_parsing": "expected a whole number",
    "int_type": "expected a whole number",
    "float_parsing": "expected a number, like 0.5 or 1e-3",
    "float_type": "expected a number, like 0.5 or 1e-3",
    "bool_parsing": "expected true or false",
    "bool_type": "expected true or false",
}


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True
    )

    @classmethod
    def checked(cls, values: Any, *place: str) -> Self:
        """Like `model_validate`, but raises the first mistake alone."""
        try:
            return cls.model_validate(values)
        except ValidationError as errors:
            error = errors.errors()[0]
            path = [part for part in error["loc"] if part != "[key]"]
            if "class_weights" in path:  # pydantic adds the branch of the union that it tried
                advice = "expected balanced, or positive weights by class, like {rust: 3}"
                raise ConfigError(*place, *path[: path.index("class_weights") + 1], message=advice) from None
            if error["type"] == "unknown_key":
                path.append(error["ctx"]["key"])
            raise ConfigError(*place, *path, message=_in_words(error)) from None

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, values: Any) -> Any:
        for key in values if isinstance(values, dict) else ():
            if key not in cls.key_names():
                context = {"key": key, "advice": cls.advice_on(key)}
                raise PydanticCustomError("unknown_key", "unknown setting; {advice}", context)
        return values

    @classmethod
    def key_names(cls) -> list[str]:
        return [field.alias or name for name, field in cls.model_fields.items()]

    @classmethod
    def advice_on(cls, unknown_key: str) -> str:
        if unknown_key.isdigit():
            return "write a number with a point, like 0.001, and without commas"
        return "put a space after the colon" if ":" in unknown_key else suggest(unknown_key, cls.key_names())


def _in_words(error: ErrorDetails) -> str:
    kind, found = error["type"], error["input"]
    if kind == "unknown_key":
        return error["msg"]
    if kind == "missing":
        return "missing; add it"
    if kind == "value_error":
        return str(error["ctx"]["error"])
    expected = _EXPECTED.get(kind) or error["msg"].replace("Input should be", "expected")
    if kind == "less_than" and error["ctx"]["lt"] == 1:
        expected += "; 20% is 0.2"
    return f"found {'nothing' if found is None else repr(found)[:60]}; {expected}"
