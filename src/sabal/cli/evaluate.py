"""`sabal evaluate`: a stored model's scores on any labelled images."""

import json
import os
import tempfile
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path

from sabal.config.catalogue import CATALOGUE, archive_name, hosts_of
from sabal.config.checks import check_source_file
from sabal.config.measures import MEASURES
from sabal.config.study import Packing
from sabal.data.sources.download import download_archive, download_built_in
from sabal.errors import SabalError
from sabal.models.other_images import evaluate_on
from sabal.models.predictor import Predictor
from sabal.records.evaluations import OtherEvaluation
from sabal.statistics.scores import BY_CLASS, OVERALL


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


def as_text(evaluation: OtherEvaluation, classes: list[str]) -> Iterator[str]:
    scores = evaluation.scores
    yield f"{scores.images:,} images"
    for name in OVERALL:
        low, high = getattr(scores.intervals, name)
        yield f"{MEASURES[name]:<18} {scores.named(name):7.2%}  (95% interval {low:.1%} to {high:.1%})"
    if evaluation.unfamiliar is not None:
        yield f"{'unfamiliar':<18} {evaluation.unfamiliar / scores.images:7.2%}"
    width = max(map(len, ["class", *classes]))
    yield f"\n{'class':<{width}}  images" + "".join(f"{name:>11}" for name in BY_CLASS)
    for label, name in enumerate(classes):
        cells = ("–" if (share := getattr(scores, each)[label]) is None else f"{share:.1%}" for each in BY_CLASS)
        yield f"{name:<{width}}  {scores.class_sizes[label]:6,}" + "".join(f"{cell:>11}" for cell in cells)
