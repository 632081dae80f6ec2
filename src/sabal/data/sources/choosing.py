"""What the config keeps of a source: `exclude` and `classes`."""

import fnmatch
import re
from collections import Counter
from collections.abc import Collection

from sabal.config.schema import Classes, new_names
from sabal.data.sources.items import EXCLUDED, Findings, folded, natural_order, tidy
from sabal.data.sources.label_kinds import without_point_zero
from sabal.errors import ConfigError, some, suggest
from sabal.records.datasets import Skipped


def excluded(files: Collection[str], pattern: str) -> list[Skipped]:
    """A pattern matches a whole path or one of its folders, in any case, and its `*` matches slashes too."""
    path = folded(pattern).replace("\\", "/").removeprefix("./").strip("/")
    matches = re.compile(f"{fnmatch.translate(path)}|{fnmatch.translate(f'{path}/*')}").match
    top = "/" if path.startswith("*/") else ""  # so that */drafts/* finds drafts/ too
    return [Skipped(file, "", f"{EXCLUDED} {pattern}") for file in files if matches(top + folded(file))]


def new_names_of(counts: Counter[str], classes: Classes | None, findings: Findings) -> dict[str, str]:
    """For each of a source's labels that is kept, what it is to be called."""
    if classes is None:
        return {label: label for label in counts}
    known = {folded(label): label for label in sorted(counts, key=natural_order)}
    renamed: dict[str, str] = {}
    for old, new in new_names(classes).items():
        label = known.get(folded(old)) or known.get(without_point_zero(old))
        if label is None:
            raise ConfigError("classes", message=f'unknown class "{old}"; {suggest(old, known.values())}')
        name = label if isinstance(classes, list) else tidy(new)
        if renamed.setdefault(label, name) != name:
            raise ConfigError("classes", message=f'"{label}" is under both {renamed[label]} and {name}; remove one')
    if isinstance(classes, dict) and (others := [label for label in known.values() if label not in renamed]):
        sizes = some(f"{label} ({counts[label]:,})" for label in others)
        findings.notes.append(f"Classes that the config does not name were left out: {sizes}.")
    return renamed
