"""Which file has a dataset's sides, and which packing of it agrees with them."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sabal.errors import SabalError
from sabal.planning.inputs import Inputs
from sabal.records.folders import EARLIER_SPLITS, SPLITS_FOLDER
from sabal.records.kept_sides import KeptSides, SidesFiles
from sabal.records.published import summary_rows
from sabal.records.seals import seal_of
from sabal.records.sides import as_read, dealt_by, read_sides


@dataclass(frozen=True)
class Unrecorded:
    """Sides that a packed dataset has, and that results/splits must have before anything is trained on it."""

    sides: Path
    kept: KeptSides
    is_renamed: bool  # whether `kept` is of a dataset that the config no longer has


def files_of(name: str) -> SidesFiles:
    return SidesFiles(SPLITS_FOLDER / f"{name}.csv", EARLIER_SPLITS / f"{name}.csv")


def kept_sides(inputs: Inputs, name: str, source: str) -> KeptSides:
    """Its own; or those of an old release; or those of the same source under another name."""
    if (own := KeptSides(files_of(name))).current_bytes is not None:
        return own
    return KeptSides(_of_old_release(name) or _of_same_source(inputs, name, source) or SidesFiles())


def agreeing(inputs: Inputs, kept: KeptSides, exact: Path) -> Iterator[tuple[Path, bool]]:
    """The outputs of packings that agree with `kept`, each with whether its sides are the current file's very bytes.

    Recording the sides changes the file that they were dealt from, and so does a change that is undone later. So
    besides the `exact` output, any of the same source and settings will do, if every image has the same side in it.
    """
    outputs = [exact, *sorted(exact.parent.glob(f"{exact.name.partition('.')[0]}.*.json"))]
    seals = {output: inputs.inspector.sound(seal_of(sides_beside(output))) for output in outputs}
    current = hashlib.sha256(kept.current_bytes or b"").hexdigest()
    yield from ((output, True) for output, seal in seals.items() if seal and seal.sha256 == current)
    if seals[exact]:
        yield exact, False
    if kept.current or kept.earlier:  # a mistake in either is found here, before any job starts
        for output in (output for output, seal in seals.items() if seal):
            if kept.agree_with(read_sides(sides_beside(output))):
                yield output, False


def sides_beside(output: Path) -> Path:
    return output.with_suffix(".csv")


def _of_old_release(name: str) -> SidesFiles | None:
    rows = [row for row in summary_rows() if row.dataset == name]
    if not rows or any("-" in row.run.path.name for row in rows):  # such a release's runs have no hyphen
        return None
    if (manifest := Path(rows[0].cells.get("data_dir") or rows[0].run.path, "manifest.csv")).exists():
        return SidesFiles(current=manifest, old_data=manifest.parent)
    runs = [row.run.path for row in rows if row.run.predictions.exists()]
    return SidesFiles(old_runs=runs) if runs else None


def _of_same_source(inputs: Inputs, name: str, source: str) -> SidesFiles | None:
    """The file of a dataset that has left the config comes first, as this one may be it, renamed."""
    wanted = dealt_by(inputs.study.packing(name)), as_read(source)
    for file in sorted(SPLITS_FOLDER.glob("[!.]*.csv"), key=lambda f: (f.stem in inputs.study.config.datasets, f)):
        with suppress(SabalError):
            if any((side.dealt_by, as_read(side.source)) == wanted for side in read_sides(file)):
                return files_of(file.stem)
    return None
