"""The patients that DICOM files name, as groups."""

from sabal.config.study import Packing
from sabal.data.images.streaming import Read
from sabal.data.sources.items import Item


def group_by_patient(items: list[Item], reads: list[Read], wanted: Packing) -> list[str]:
    """Unless the config says what the groups are. Returns what to tell the user."""
    patients = {read.patient for read in reads} - {""}
    if not patients or (wanted.labels and wanted.labels.group) or any(item.group for item in items):
        return []
    if len(patients) == 1:
        return [
            "All the DICOM files have the same patient id, so it was not used. If several show one patient, "
            "set group_from_name or labels.group, or the test images will flatter the model."
        ]
    for item, read in zip(items, reads, strict=True):
        item.group = read.patient or None
    return [f"The DICOM files name {len(patients):,} patients, and each one's images stay in one split."]
