"""Fills the page's templates. Jinja escapes every value, so a user's text stays text."""

import base64
import hashlib
import shlex
from itertools import zip_longest
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from sabal.config.measures import MEASURES, as_typed, describe, duration
from sabal.data.duplicates.search import SMALLEST_SIDE
from sabal.data.images.showing import channels_in_words
from sabal.data.packed import SPLITS
from sabal.errors import some
from sabal.files import FORMULA
from sabal.report import figures, pictures, words
from sabal.report.audit import Audit, suspects_file
from sabal.report.checks import Checks, look_alikes_file
from sabal.report.details import Details
from sabal.report.labelled import Labelled
from sabal.report.methods import network_in_words
from sabal.report.results import Results
from sabal.report.standings import Standings
from sabal.statistics.scores import OVERALL

_PAGE = Path(__file__).parent / "page"
_MOST_IN_DETAIL = 20
_PAIRS_IN_ALL = 36  # of each kind; the audits' other pictures are counted by this too


def render(results: Results, datasets: list[tuple[Standings, Audit, Checks]], labelled: list[Labelled]) -> str:
    environment = Environment(
        loader=FileSystemLoader(_PAGE), autoescape=True, undefined=StrictUndefined, lstrip_blocks=True
    )
    filters = (
        network_in_words,
        words.choice_of,
        words.percent,
        words.rounded,
        words.as_score,
        words.points,
        words.counted,
        duration,
        words.judgement,
    )
    environment.filters |= {
        each.__name__: each
        for each in (
            *filters,
            some,
            as_typed,
            describe,
            shlex.quote,
            suspects_file,
            look_alikes_file,
            channels_in_words,
        )
    }
    environment.filters |= {"count": "{:,}".format, "in_words": MEASURES.get}
    environment.globals |= {"figures": figures, "pictures": pictures, "Details": Details, "SPLITS": SPLITS}
    environment.globals |= {"MEASURES": MEASURES, "OVERALL": OVERALL, "SMALLEST_SIDE": SMALLEST_SIDE}

    # Every dataset's best model, then every dataset's second, and so on.
    by_rank = zip_longest(*(standings.ranked for standings, *_ in datasets))
    in_detail = [each for rank in by_rank for each in rank if each][:_MOST_IN_DETAIL]
    script = (_PAGE / "script.js").read_text("utf-8")
    return environment.get_template("report.html").render(
        results=results,
        datasets=datasets,
        labelled=labelled,
        anchors={each: f"model-{n}" for n, each in enumerate(results.experiments, 1) if each in in_detail},
        album=pictures.Album(),
        shown=max(2, min(12, _PAIRS_IN_ALL // max(1, len(datasets)))),
        formula=FORMULA.pattern,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
