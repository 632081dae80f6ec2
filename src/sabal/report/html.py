"""Fills the page's templates. Jinja escapes every value, so a user's text stays text."""

import json
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from sabal.data.packed import Packed
from sabal.report.figures import learning_curve
from sabal.report.labelled import Labelled
from sabal.report.pictures import samples, thumbnail
from sabal.report.results import Results, Run
from sabal.report.summary import duration, percent

_MOST_BARS = 10
_MOST_MATRIX_CLASSES = 25


@dataclass(frozen=True)
class Example:
    row: int
    bars: list[tuple[int, float, float]]  # a class, with its probability before and after training
    predicted: int


def render(results: Results, labelled: list[Labelled]) -> str:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent / "page"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"percent": percent, "duration": duration, "count": "{:,}".format, "setting": _setting}
    return environment.get_template("report.html").render(
        results=results,
        labelled=labelled,
        datasets={name: Packed.open(Path(folder)) for name, folder in results.plan["datasets"].items()},
        learning_curve=learning_curve,
        thumbnail=thumbnail,
        samples=samples,
        examples=_examples,
        confusion=_confusion,
    )


def _setting(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.4g}"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _examples(run: Run, data: Packed) -> list[Example]:
    saved = run.evaluation["examples"]
    examples = []
    for row, before, after in zip(saved["rows"], saved["before"], saved["after"], strict=True):
        likeliest = np.argsort(np.negative(after), kind="stable").tolist()
        shown = list(dict.fromkeys([int(data.labels[row]), *likeliest]))[:_MOST_BARS]
        examples.append(Example(row, [(label, before[label], after[label]) for label in sorted(shown)], likeliest[0]))
    return examples


def _confusion(run: Run, data: Packed) -> tuple[list[int], Counter[tuple[int, int]]]:
    """The classes to show and the counts. Of many classes, those in the commonest mistakes."""
    counts = Counter({(label, predicted): n for label, predicted, n in run.evaluation["test"]["confusion"]})
    confused = [label for pair, _ in counts.most_common() if pair[0] != pair[1] for label in pair]
    return sorted(list(dict.fromkeys([*confused, *range(len(data.classes))]))[:_MOST_MATRIX_CLASSES]), counts
