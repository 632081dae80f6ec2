"""A first look at a user's images, without decoding them all."""

import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from sabal.config.schema import Labels
from sabal.config.study import Packing
from sabal.data.images.streaming import glance_at, sample_of, usual_size
from sabal.data.packed import SPLITS
from sabal.data.sources.items import Findings, image_array, left_out
from sabal.data.sources.labelling import classes_of, labelled_items
from sabal.data.sources.labels import likely_group
from sabal.data.sources.listing import list_folder
from sabal.data.sources.tables import read_table
from sabal.errors import SabalError, some

_LIKELY_SLIP = 2


@dataclass(frozen=True)
class FirstLook:
    sizes: Counter[str]  # of the classes
    groups: int | None
    size: tuple[int, int]
    columns: dict[str, str]  # of a table of labels, by their roles
    description: list[str]

    @property
    def smallest(self) -> int:
        """The size of the smallest class that is not likely a slip."""
        return min((size for size in self.sizes.values() if size > _LIKELY_SLIP), default=min(self.sizes.values()))


def first_look(source: Path, labels: Labels | None) -> FirstLook:
    columns = _columns(labels) if labels else {}
    wanted = Packing(labels=labels and labels.model_copy(update=columns))
    findings = Findings()
    with tempfile.TemporaryDirectory() as scratch:
        items = labelled_items(
            source, list_folder(source) if source.is_dir() else None, wanted, Path(scratch), findings
        )
        seen = [each for item in sample_of(items) if (each := glance_at(item.location))]
        image_array.cache_clear()  # on NFS, a file that is still mapped cannot be deleted
    if not seen:
        raise SabalError(f"none of the images in {source} can be read")
    counts = Counter(item.label for item in items)
    sizes = Counter({name: counts[name] for name in classes_of(items)})
    size = usual_size([each.size for each in seen])
    classes = some((f"{name} ({count:,})" for name, count in sizes.most_common()), 20)
    colour = "colour" if any(each.colour for each in seen) else "grey"
    lines = [f"Found {len(items):,} images in {len(sizes):,} classes: {classes}."]
    lines.append(f"They will be prepared at {size[0]}×{size[1]} pixels, in {colour}.")
    if tiny := [name for name, count in sizes.items() if count <= _LIKELY_SLIP]:
        lines.append(
            f"Classes this small may be slips or gaps: {some(tiny)}. Mend them, or set classes: to the others."
        )
    if given := Counter(SPLITS[item.split] for item in items if item.split is not None):
        lines.append(f"The given splits will be kept: {some(f'{count:,} {name}' for name, count in given.items())}.")
    if groups := len({item.group for item in items} - {None}) or None:
        lines.append(f'Images that share a "{columns["group"]}" will stay in one split.')
    return FirstLook(sizes, groups, size, columns, [*lines, *left_out(findings.skipped), *findings.notes])


def _columns(labels: Labels) -> dict[str, str]:
    """A column that looks like patients or sites is taken as the groups, which is the choice that cannot leak."""
    table = read_table(Path(labels.file), labels.image, labels.label, labels.sheet)
    image, label = table.column("image", labels.image), table.column("label", labels.label)
    columns = {"image": labels.image, "label": table.header[label], "sheet": labels.sheet}
    columns["group"] = labels.group or likely_group(table, image, label)
    return {role: name for role, name in columns.items() if name}
