"""`sabal predict`: a table of answers, and heat maps."""

import csv
import re
import sys
from collections.abc import Iterable
from pathlib import Path

from sabal.files import as_cell, replacing
from sabal.models.predictor import Prediction, Predictor

_LONGEST_NAME = 120


def write_table(predictor: Predictor, predictions: Iterable[Prediction], explain: Path | None) -> bool:
    """To standard output, with notes on standard error. True if every image got an answer."""
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    writer = csv.writer(sys.stdout, lineterminator="\n")
    ends = predictor.problem.interval_columns
    writer.writerow(["file", "predicted", "confidence", "unfamiliar", *ends])
    count = unread = noted = 0
    for count, each in enumerate(predictions, 1):
        writer.writerow(map(as_cell, [each.file, *each.cells(ends)]))
        unread += each.predicted is None
        noted += bool(each.predicted is not None and each.note)
        if each.note:
            print(f"{each.file}: {each.note}", file=sys.stderr)
        if explain and each.predicted is not None:
            name = re.sub(r"[^\w.-]", "_", Path(each.file).stem, flags=re.ASCII)[:_LONGEST_NAME]
            with replacing(explain / f"{count}-{name}.png") as partial:
                predictor.explain(each.file).save(partial)
    if unread or noted:
        print(f"Of {count:,} images, {unread:,} got no answer and {noted:,} have a note above.", file=sys.stderr)
    return not unread
