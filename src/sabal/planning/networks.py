"""A network that is not wholly sabal's. Only a job can look it up, fetch its weights and see what it imports."""

from dataclasses import dataclass
from pathlib import Path

from sabal.config.architectures import is_from_library
from sabal.config.own_code import OwnCode
from sabal.config.recipes import DatasetFacts
from sabal.config.settings import OWN_ROLES, PRETRAINED, Settings
from sabal.data.sources.listing import stamp
from sabal.files import key_of
from sabal.planning.inputs import Inputs, error_file
from sabal.records.folders import CODE
from sabal.records.networks import NetworkRecord
from sabal.records.seals import seal_of
from sabal.records.storage import read_record
from sabal.records.work import PrepareNetwork

_TRIED = {"model", "model_args", "head", "size", "top_blocks", "start_size", *OWN_ROLES}


@dataclass(frozen=True)
class PlannedNetwork:
    work: PrepareNetwork | None  # None where there is nothing to find out
    record: NetworkRecord | None  # None until the work is done
    has_weights: bool = True  # a purge may have taken them, which matters only to a run that has yet to train


def plan_network(inputs: Inputs, settings: Settings, own: dict[str, OwnCode], data: DatasetFacts) -> PlannedNetwork:
    """`settings` name a user's code without its folder."""
    if not (settings.weights or own or is_from_library(settings.model)):
        return PlannedNetwork(None, NetworkRecord())
    study, pins = inputs.study, inputs.code.pins(settings)
    mirror = study.mirror if is_from_library(settings.model) else None
    reads = [Path(mirror)] if mirror and "://" not in mirror else []
    sha256 = weights_key = None
    if settings.weights == PRETRAINED:
        weights_key = key_of([settings.model, mirror, pins])
    elif settings.weights:
        reads.append(file := Path(study.locate(settings.weights)))
        settings, sha256 = settings.model_copy(update={"weights": str(file)}), inputs.sha256(file)
        weights_key = sha256[:16]
    own_code = {role: CODE / code.key for role, code in own.items()}
    tried = [settings.model_dump(include=_TRIED), own_code, weights_key, data.shape, data.task, len(data.classes)]
    key = key_of([tried, mirror, pins, inputs.code.key_of("stages/prepare_network.py")])
    record = study.cache / "networks" / f"{key}.json"
    work = PrepareNetwork(
        name=f"network {settings.model} on {data.name}",
        key=key,
        output=seal_of(record),
        error=error_file(key),
        reads=reads,
        settings=settings,
        shape=list(data.shape),
        task=data.task,
        classes=len(data.classes),
        own_code=own_code,
        weights=study.cache / "weights" / f"{weights_key}.safetensors" if weights_key else None,
        weights_sha256=sha256,
        mirror=mirror,
        record=record,
    )
    if not inputs.inspector.sound(work.output):
        return PlannedNetwork(work, None)
    found = read_record(NetworkRecord, record)
    kept = inputs.inspector.sound(seal_of(work.weights)) if work.weights else None
    mirrored = found.mirror_file
    is_mirror_newer = mirrored and mirrored.exists() and list(stamp(mirrored)[:3]) != found.mirror_stamp
    if is_mirror_newer or (kept and kept.sha256 != found.weights_sha256):
        return PlannedNetwork(work, None)
    return PlannedNetwork(work, found, has_weights=bool(kept) or not work.weights)
