"""Groups from the names of files."""

import re
from collections import defaultdict

from sabal.data.sources.items import Findings, Item, folded
from sabal.errors import ConfigError, some

_ROBOFLOW = re.compile(r"([^/]+)\.rf\.[0-9a-zA-Z]{16,}\.\w+$")
_MOST_VERSIONS = 50  # more files under one name are different photographs, all called image.jpg or the like


def group_by_pattern(items: list[Item], pattern: str, findings: Findings) -> None:
    search = re.compile(pattern).search
    for item in items:
        found = search(item.file.rpartition("/")[2])
        item.group = folded(found[1]) if found and found[1] else None
    if misfits := [item.file for item in items if not item.group]:
        raise ConfigError(
            "group_from_name",
            message=f"group_from_name finds no group in the name of {some(misfits)}; the pattern sees the file's "
            "name without its folders. Mend it, or leave those files out with exclude",
        )
    groups = sorted({item.group for item in items if item.group})
    findings.notes.append(f"The names of the files give {len(groups):,} groups, which stay together: {some(groups)}.")


def group_versions(items: list[Item], findings: Findings) -> None:
    """Roboflow exports the mirrored, turned and cropped versions of leaf.jpg as leaf_jpg.rf.<hash>.jpg."""
    versions = defaultdict(list)
    for item in items:
        if item.group is None and ".rf." in item.file and (found := _ROBOFLOW.search(item.file)):
            versions[f"{item.label}/{found[1]}"].append(item)  # each class may have had a 1.jpg of its own
    sets = {photo: files for photo, files in versions.items() if 1 < len(files) <= _MOST_VERSIONS}
    for photo, files in sets.items():
        for item in files:
            item.group = photo
    if sets:
        example = some((item.file for item in next(iter(sets.values()))), 2)
        findings.notes.append(
            f"By their names, {sum(map(len, sets.values())):,} images are versions that Roboflow made of "
            f"{len(sets):,}, and those of each stay together: {example}."
        )
