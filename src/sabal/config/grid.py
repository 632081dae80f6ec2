"""An experiment's `grid`: the settings to vary, and every combination of their values."""

from collections.abc import Iterator
from itertools import product
from typing import Any

from sabal.config.settings import Settings
from sabal.config.yaml_text import as_meant
from sabal.errors import suggest

_WITH_ARGUMENTS = ("model_args", "loss_args")
_FIXED = {
    "recipe": "make an experiment for each recipe",
    "dataset": "list them under the experiment's dataset:",
    "seed": "write seeds: [0, 1] at the top level",
    "seeds": "write seeds: [0, 1] at the top level",
    "folds": "write it beside grid:, not inside",
    "holdout": "every trial needs validation images",
}


def read_axes(grid: Any) -> Any:
    """`model_args: {width: [...]}` is the same as `model_args.width: [...]`."""
    if not isinstance(grid, dict):
        return grid
    axes: dict[str, Any] = {}
    for name, values in as_meant(grid).items():
        nested = name in _WITH_ARGUMENTS and isinstance(values, dict)
        axes |= {f"{name}.{argument}": each for argument, each in values.items()} if nested else {name: values}
    for name, values in axes.items():
        if name in _FIXED:
            raise ValueError(f"{name} cannot be varied here; {_FIXED[name]}")
        if name not in Settings.model_fields and name.partition(".")[0] not in _WITH_ARGUMENTS:
            advice = suggest("lr" if name == "learning_rate" else name, Settings.model_fields)
            raise ValueError(f'unknown setting "{name}" (a network\'s argument is model_args.{name}); {advice}')
        if not (isinstance(values, list) and values):
            raise ValueError(f"expected a list of values to try for {name}, like [a, b]")
        if len(set(map(repr, values))) < len(values):
            raise ValueError(f"a value of {name} is listed twice; remove one")
    return axes


def combinations(axes: dict[str, list[Any]]) -> Iterator[dict[str, Any]]:
    return (dict(zip(axes, values, strict=True)) for values in product(*axes.values()))


def applied(values: dict[str, Any], settings: dict[str, Any]) -> dict[str, Any]:
    """`settings` with one combination in place. Arguments that it does not name are kept."""
    result = dict(settings)
    for name, value in values.items():
        setting, _, argument = name.partition(".")
        arguments = {argument: value} if argument else value
        merges = setting in _WITH_ARGUMENTS and isinstance(arguments, dict)
        result[setting] = result.get(setting, {}) | arguments if merges else value
    return result
