"""The download stage for a network, so that training needs no internet and meets no mistake that could be foreseen."""

import torch

from sabal.config.architectures import is_from_library
from sabal.config.settings import is_own
from sabal.data.sources.listing import stamp
from sabal.errors import ConfigError, SabalError
from sabal.files import read_sources, write_json
from sabal.models.intake import on_pixels
from sabal.models.networks import blueprint_for, network_of, users_code
from sabal.models.networks.contract import WrongSize, try_smaller
from sabal.models.networks.fetching import fetch_weights, look_up
from sabal.models.networks.outside_imports import noting_imports
from sabal.models.networks.readout import require_top_blocks
from sabal.problems.objectives import objective_for
from sabal.records.networks import NetworkRecord
from sabal.records.seals import write_seal
from sabal.records.work import Allotment, PrepareNetwork


def prepare_network(work: PrepareNetwork, allotment: Allotment) -> None:
    torch.set_num_threads(allotment.threads)
    settings, cache = work.settings, work.record.parent
    found = look_up(settings.model, work.mirror, cache) if is_from_library(settings.model) else None
    sha256, mirror_file = fetch_weights(work) if work.weights else (None, None)
    code = {role: read_sources(folder) for role, folder in work.own_code.items()}
    outputs = objective_for(work.task).width(settings, work.classes)
    plan = blueprint_for(settings, found, work.shape, outputs, code.get("model", {}))
    with noting_imports(code.get("model", {})) as imported:
        try:
            network = network_of(plan, work.weights)
            if settings.start_size < 1:
                try_smaller(network, settings.model, plan.shape, settings.start_size)
        except WrongSize as error:
            raise error if is_own(settings.model) else ConfigError("model", message=str(error)) from None
    if settings.top_blocks:
        try:
            require_top_blocks(network, settings.top_blocks)
        except SabalError as error:
            raise ConfigError("top_blocks", message=str(error)) from None
    for role in sorted(code.keys() - {"model"}):
        with noting_imports(code[role]) as more:
            _try(
                getattr(settings, role),
                code[role],
                role,
                work.shape if role == "prepare" else [*plan.shape[1:], work.shape[2]],
            )
        imported |= more
    mirror_stamp = list(stamp(mirror_file)[:3]) if mirror_file else []
    write_json(work.record, NetworkRecord(found, sha256, mirror_file, mirror_stamp, imported))
    write_seal(work.output, [work.record], watched=imported.values())


def _try(reference: str, sources: dict[str, str], role: str, shape: list[int]) -> None:
    if role == "loss":
        users_code.load(reference, sources, role)
        return
    function = on_pixels(users_code.function(reference, sources, role), reference)
    images = torch.randint(256, (2, *shape), dtype=torch.uint8)
    made = function(images)
    if role == "prepare" and (function(images[:1]).int() - made[:1]).abs().max() > 1:
        raise SabalError(
            f"{reference} gives an image other pixels when it is alone; "
            "it must treat each by itself, and draw nothing at random"
        )
