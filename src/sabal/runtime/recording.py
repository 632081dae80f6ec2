"""Recording the sides of packed datasets in results/splits. Only the controller writes there, and before training."""

from sabal.files import write_bytes
from sabal.planning.plan import Plan
from sabal.planning.sides import Unrecorded
from sabal.progress import say
from sabal.records.folders import EARLIER_SPLITS, SPLITS_FOLDER
from sabal.records.sides import GIVEN, Side, read_sides, write_sides


def record_sides(plan: Plan) -> None:
    waiting = {name: dataset.unrecorded for name, dataset in plan.datasets.items() if dataset.unrecorded}
    for name, unrecorded in waiting.items():
        _record(name, unrecorded)
    for unrecorded in waiting.values():
        if unrecorded.is_renamed:
            for file in unrecorded.kept.files.paths:
                file.unlink(missing_ok=True)


def _record(name: str, unrecorded: Unrecorded) -> None:
    """The earlier sides only grow and are written first, so that none is lost whenever this is cut short."""
    kept, content = unrecorded.kept, unrecorded.sides.read_bytes()
    file = SPLITS_FOLDER / f"{name}.csv"
    sides = read_sides(unrecorded.sides, content) if kept.current or kept.earlier else []  # a first run need not wait
    if sides and (earlier := kept.earlier_beside(sides)):
        write_sides(EARLIER_SPLITS / file.name, earlier)
    else:
        (EARLIER_SPLITS / file.name).unlink(missing_ok=True)
    write_bytes(file, content)

    before, now = _settings(kept.current), _settings(sides)
    if kept.files.old_data or kept.files.old_runs:
        say(f"{file} keeps the splits that an earlier sabal made.")
    elif kept.files.current not in (None, file):
        say(f"{file} takes over the splits of {kept.files.current}, which is of the same source.")
    elif before and before != now:
        say(f"{file} now has the splits of {now}. Models that were trained with {before} may know its test images.")


def _settings(sides: list[Side]) -> str:
    return next((side.dealt_by for side in sides if side.dealt_by != GIVEN), "")
