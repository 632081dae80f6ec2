"""Fills the page's templates. Jinja escapes every value, so a user's text stays text."""

import base64
import hashlib
import shlex
from itertools import zip_longest
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from sabal.config.measures import MEASURES, SHARE, as_typed, describe, duration
from sabal.data.duplicates.search import SMALLEST_SIDE
from sabal.data.images.showing import channels_in_words
from sabal.data.packed import SPLITS
from sabal.errors import some
from sabal.report import data_tables, figures, pictures, tables, words
from sabal.report.audit import suspects_file
from sabal.report.exhibits import Exhibits
from sabal.report.labelled import Labelled
from sabal.report.methods import methods_of
from sabal.report.results import Results
from sabal.report.subject import Subject

_PAGE = Path(__file__).parent / "page"
_MOST_IN_DETAIL = 10
_PAIRS_IN_ALL = 36  # of each kind; the audits' other pictures are counted by this too
_FILTERS = (
    *(words.choice_of, words.percent, words.rounded, words.counted, words.judgement),
    *(duration, some, as_typed, describe, shlex.quote, suspects_file, channels_in_words),
)


def render(results: Results, subjects: list[Subject], labelled: list[Labelled], exhibits: Exhibits) -> str:
    """Adds to `exhibits` each figure and table that it shows."""
    environment = Environment(
        loader=FileSystemLoader(_PAGE), autoescape=True, undefined=StrictUndefined, lstrip_blocks=True
    )
    environment.filters |= {each.__name__: each for each in _FILTERS}
    environment.filters |= {"count": "{:,}".format, "in_words": lambda name: MEASURES[name].words}
    environment.globals |= {"figures": figures, "pictures": pictures, "tables": tables, "data_tables": data_tables}
    environment.globals |= {"exhibits": exhibits, "methods_of": methods_of, "with_interval": words.with_interval}
    environment.globals |= {"MEASURES": MEASURES, "SHARE": SHARE, "SPLITS": SPLITS, "SMALLEST_SIDE": SMALLEST_SIDE}

    # Every dataset's best model, then every dataset's second, and so on.
    by_rank = zip_longest(*(subject.standings.ranked for subject in subjects))
    in_detail = [each for rank in by_rank for each in rank if each][: max(_MOST_IN_DETAIL, len(subjects))]
    script = (_PAGE / "script.js").read_text("utf-8")
    return environment.get_template("report.html").render(
        results=results,
        subjects=subjects,
        labelled=labelled,
        anchors={each: f"model-{n}" for n, each in enumerate(results.experiments, 1) if each in in_detail},
        album=pictures.Album(),
        shown=max(2, min(12, _PAIRS_IN_ALL // max(1, len(subjects)))),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
