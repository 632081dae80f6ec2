"""The lines of config that a refusal shows, ready to be pasted."""

import glob
import json
import re
from collections.abc import Iterable

from sabal.data.sources.items import natural_order

_MOST_SHOWN = 12


def classes_line(names: Iterable[str]) -> str:
    return f"classes: {as_list(sorted(names, key=natural_order))}"


def exclude_line(paths: Iterable[str]) -> str:
    return f"exclude: {as_list(map(glob.escape, sorted(paths)))}"


def as_list(names: Iterable[str]) -> str:
    listed = [name if re.fullmatch(r"\w[\w./-]*", name) else json.dumps(name, ensure_ascii=False) for name in names]
    return f"[{', '.join(listed[:_MOST_SHOWN])}{', ...' if len(listed) > _MOST_SHOWN else ''}]"
