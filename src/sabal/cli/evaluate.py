"""`sabal evaluate`: a stored model's scores on any labelled images."""

import json
import os
import tempfile
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path

from sabal.config.catalogue import CATALOGUE, archive_name, hosts_of
from sabal.config.checks import check_source_file
from sabal.config.measures import MEASURES, SHARE
from sabal.config.study import Packing
from sabal.data.sources.download import download_archive, download_built_in
from sabal.errors import SabalError
from sabal.models.other_images import evaluate_on
from sabal.models.predictor import Predictor
from sabal.problems.problem import Problem
from sabal.records.evaluations import OtherEvaluation


def evaluate(predictor: Predictor, source: str, wanted: Packing) -> OtherEvaluation:
    with tempfile.TemporaryDirectory() as folder:
        scratch, path = Path(folder), Path(source)
        if path.is_file():
            check_source_file(path)
        elif not path.exists() and source in CATALOGUE:
            download_built_in(source, hosts_of(source, os.environ.get("SABAL_MIRROR")), path := scratch / source)
            wanted = replace(wanted, built_in=source)
        elif source.startswith(("http://", "https://")):
            download_archive(source, path := scratch / archive_name(source))
        for each in (path, *wanted.tables):
            if not each.exists():
                raise SabalError(f"there is no file or folder {each}")
        return evaluate_on(predictor, path, wanted, scratch)


def as_json(evaluation: OtherEvaluation, classes: list[str]) -> str:
    about = asdict(evaluation)
    return json.dumps(about.pop("scores") | about | {"classes": classes})


def as_text(evaluation: OtherEvaluation, problem: Problem) -> Iterator[str]:
    scores, task = evaluation.scores, problem.task
    yield f"{scores.images:,} images"
    width = max(len(MEASURES[name].words) for name in task.overall) + 1
    for name in task.overall:
        measure, ends = MEASURES[name], scores.interval(name)
        interval = f"  (95% interval {measure.text(ends[0], 1)} to {measure.text(ends[1], 1)})" if ends else ""
        yield f"{measure.words:<{width}} {measure.text(scores.named(name)):>7}{interval}"
    if evaluation.unfamiliar is not None:
        yield f"{'unfamiliar':<{width}} {evaluation.unfamiliar / scores.images:7.2%}"
    if not task.by_class:
        return
    width = max(map(len, [task.noun, *problem.classes]))
    yield f"\n{task.noun:<{width}}  images" + "".join(f"{name:>11}" for name in task.by_class)
    for label, name in enumerate(problem.classes):
        cells = (SHARE.text(getattr(scores, each)[label], 1) for each in task.by_class)
        yield f"{name:<{width}}  {scores.class_sizes[label]:6,}" + "".join(f"{cell:>11}" for cell in cells)
