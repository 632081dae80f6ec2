"""Which columns of a table give the images, the labels and the groups."""

import re
from collections import Counter
from collections.abc import Callable, Collection

from sabal.data.sources.items import folded
from sabal.data.sources.label_kinds import is_gap, is_number, without_point_zero
from sabal.data.sources.listing import IMAGE_SUFFIXES, suffix_of
from sabal.data.sources.tables import Table, squashed
from sabal.errors import SabalError

_GROUP_LIKE = re.compile(
    r"(id|no|num)?(patient|pat|subject|subj|participant|person|individual|donor|case|animal|mouse|plant|tree|leaf"
    r"|specimen|slide|lesion|site|plot|location|hospital|clinic|video|session|group)"
    r"s?(u?u?id|no|nr|num|number|name|code|#)?\.?|pid"
)
_ANY_ID = re.compile(r".+([\s_-](?i:u?u?id)|[a-z]I[Dd])")
_TRUTHS = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False, "": False}
_ROWS_TRIED = 50
_MOSTLY = 0.9


def truth_of(cell: str) -> bool | None:
    return _TRUTHS.get(without_point_zero(cell.strip().lower().replace(",", ".")))


def is_yes_or_no(table: Table, column: int) -> bool:
    values = table.values(column)
    return bool(values) and all(truth_of(value) is not None for value in values)


def image_column(table: Table, name: str | None, is_file: Callable[[str], bool]) -> int:
    """Unless one is named: the column with a usual name, or else the only one whose cells name the files."""
    if name is not None:
        return table.column("image", name)
    by_name: list[int] = []
    by_number: list[int] = []
    for column in range(len(table.header)):
        cells = [row[column].strip() for _, row in table.rows[:_ROWS_TRIED]]
        naming = {cell for cell in cells if suffix_of(cell) in IMAGE_SUFFIXES or is_file(cell)}
        if len(naming) > len(cells) / 2:
            (by_number if all(map(is_number, naming)) else by_name).append(column)
    usual = table.find("image")
    if usual is None:
        if len(found := by_name or by_number) != 1:
            raise SabalError(f"{table.name}: name the images' column as labels.image; {table.choices()}")
        return found[0]
    if by_name and usual not in by_name:  # an `id` that counts the rows would give numbered files each other's labels
        raise SabalError(
            f'{table.name}: "{table.header[usual]}" or "{table.header[by_name[0]]}" could name the images; '
            "set labels.image"
        )
    return usual


def label_columns(table: Table, names: list[str] | None, taken: Collection[int], likely: Collection[str]) -> list[int]:
    """Unless they are named: a usual name, the `likely` ones, the only one left, or a 0/1 column for each class."""
    if names:
        return [table.column("label", name) for name in names]
    if (usual := table.find("label")) is not None:
        return [usual]
    rest = [index for index, cell in enumerate(table.header) if index not in taken and cell and table.values(index)]
    wanted = set(map(folded, likely))
    named = [index for index in rest if table.has_header and folded(table.header[index]) in wanted]
    if named and len(named) >= min(2, len(wanted)):
        return named
    if len(rest) == 1 and not _GROUP_LIKE.fullmatch(squashed(table.header[rest[0]])):
        return rest
    marks = [index for index in rest if _is_mostly_yes_or_no(table, index)]
    if table.has_header and len(marks) > 1 and all(_is_group_like(table.header[i]) for i in rest if i not in marks):
        return marks
    if not rest:
        raise SabalError(f"{table.name} lists images, but has no labels beside them; add a column, or leave it out")
    several = ". If each class has a 0/1 column, name them all" if len(marks) > 1 else ""
    raise SabalError(f"{table.name}: name the labels' column as labels.label; {table.choices()}{several}")


def _is_mostly_yes_or_no(table: Table, column: int) -> bool:
    """So that a slip in a 0/1 column is named as such."""
    counts = Counter(cell for _, row in table.rows if not is_gap(cell := row[column]))
    return sum(count for cell, count in counts.items() if truth_of(cell) is not None) >= _MOSTLY * counts.total() > 0


def likely_group(table: Table, taken: Collection[int], labels: list[str]) -> str | None:
    """The first column that is named like patients, plants or sites, and has repeated values. A label for each row."""
    for index, cell in enumerate(table.header):
        if index not in taken and _is_group_like(cell):
            cells = (folded(row[index]) for _, row in table.rows)
            pairs = [(value, folded(label)) for value, label in zip(cells, labels, strict=True) if value]
            values = len({value for value, _ in pairs})
            numbers_the_classes = values == len(set(pairs)) == len({label for _, label in pairs})
            if 1 < values < len(pairs) and not (numbers_the_classes and not _GROUP_LIKE.fullmatch(squashed(cell))):
                return cell
    return None


def _is_group_like(name: str) -> bool:
    return bool(_GROUP_LIKE.fullmatch(squashed(name)) or _ANY_ID.fullmatch(name))
