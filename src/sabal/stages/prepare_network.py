"""The download stage for a network, so that training needs no internet and meets no mistake that could be foreseen."""

import torch

from sabal.config.architectures import is_from_library
from sabal.config.settings import is_own
from sabal.data.sources.listing import stamp
from sabal.errors import ConfigError
from sabal.files import read_sources, write_json
from sabal.models.networks import library, starting_network, users_code
from sabal.models.networks.contract import WrongSize, try_smaller
from sabal.models.networks.fetching import fetch_weights, look_up
from sabal.models.networks.outside_imports import noting_imports
from sabal.problems.objectives import objective_for
from sabal.records.datasets import SINGLE_LABEL
from sabal.records.networks import NetworkRecord
from sabal.records.seals import write_seal
from sabal.records.work import Allotment, PrepareNetwork


def prepare_network(work: PrepareNetwork, allotment: Allotment) -> None:
    torch.set_num_threads(allotment.threads)
    settings, cache = work.settings, work.record.parent
    found = look_up(settings.model, work.mirror, cache) if is_from_library(settings.model) else None
    sha256, mirror_file = fetch_weights(work) if work.weights else (None, None)
    code = {role: read_sources(folder) for role, folder in work.own_code.items()}
    height, width, channels = work.shape
    shape = (library.input_channels(channels) if found else channels, height, width)
    outputs = objective_for(SINGLE_LABEL).width(settings, work.classes)
    with noting_imports(code.get("model", {})) as by_model:
        try:
            network = starting_network(settings, found, shape, outputs, code.get("model", {}), work.weights)
            if settings.start_size < 1:
                try_smaller(network, settings.model, shape, settings.start_size)
        except WrongSize as error:
            raise error if is_own(settings.model) else ConfigError("model", message=str(error)) from None
    with noting_imports(code.get("loss", {})) as by_loss:
        if "loss" in code:
            users_code.load(settings.loss, code["loss"], "loss")
    imported = by_model | by_loss
    mirror_stamp = list(stamp(mirror_file)[:3]) if mirror_file else []
    write_json(work.record, NetworkRecord(found, sha256, mirror_file, mirror_stamp, imported))
    write_seal(work.output, [work.record], watched=imported.values())
