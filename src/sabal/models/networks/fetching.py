"""Looking a library's network up, and fetching starting weights."""

import re
import shutil
from collections.abc import Callable
from pathlib import Path

import safetensors
import safetensors.torch
import torch

from sabal.config.architectures import HUB
from sabal.config.settings import PRETRAINED
from sabal.data.sources.fetch import WrongContent, fetch
from sabal.errors import ConfigError, InputChanged, SabalError, without_secrets
from sabal.files import file_sha256, read_json
from sabal.models.networks import library
from sabal.records.networks import LibraryNetwork
from sabal.records.seals import seal_of, sound, write_seal
from sabal.records.work import PrepareNetwork
from sabal.scratch import replacing_large

_MOST_BYTES = 50 * 10**9
_BY_HAND = "Or save the weights as a .safetensors file, and name it with weights: in the experiment."


def look_up(model: str, mirror: str | None, scratch: Path) -> LibraryNetwork:
    """A repository on the hub says in its config.json which of timm's networks it holds."""
    if not model.startswith(HUB):
        return library.describe(model)
    found = []

    def read(copy: Path) -> None:
        try:
            config = read_json(copy)
        except ValueError:
            raise WrongContent("cut short, or not JSON") from None
        if "architecture" not in config:
            message = (
                f"{model.removeprefix(HUB)} is not in timm's format; look for the network under huggingface.co/timm"
            )
            raise ConfigError("model", message=message)
        own, usual = config.get("pretrained_cfg", config), library.describe(config["architecture"])
        mean, std = own.get("mean", usual.mean), own.get("std", usual.std)
        found.append(LibraryNetwork(usual.architecture, config.get("model_args") or {}, mean, std))

    _from_repository(model.removeprefix(HUB), "config.json", mirror, scratch, read)
    return found[0]


def fetch_weights(work: PrepareNetwork) -> tuple[str, Path | None]:
    """Returns their hash, and the file that they came from if that is in a mirror's folder."""
    assert work.weights and work.settings.weights
    file, model, mirror = work.weights, work.settings.model, work.mirror
    kept = sound(seal_of(file))
    if work.settings.weights != PRETRAINED:
        if not kept:
            _keep_users(Path(work.settings.weights), file, work.weights_sha256)
        return (kept or write_seal(seal_of(file), [file])).sha256, None

    url, repository = library.torchvision_url(model), library.repository(model)
    if not (url or repository):
        raise SabalError(f"timm has no pretrained weights for {model}; set weights: null to train it from scratch")
    name = url.rpartition("/")[2] if url else ""
    mirrored = f"{mirror}/torchvision/{name}" if url else f"{mirror}/{repository}/model.safetensors"
    mirror_file = Path(mirrored) if mirror and "://" not in mirror else None
    if kept and not (mirror_file and mirror_file.exists()):
        return kept.sha256, mirror_file
    if url:
        fetch(
            [mirrored if mirror else url], file.parent, lambda copy: _convert(copy, name, file), _MOST_BYTES, _BY_HAND
        )
    else:
        _from_repository(repository, "model.safetensors", mirror, file.parent, lambda copy: _keep(copy, file))
    return write_seal(seal_of(file), [file]).sha256, mirror_file


def _from_repository(
    repository: str, name: str, mirror: str | None, scratch: Path, accept: Callable[[Path], None]
) -> None:
    if mirror:
        advice = f"With a mirror no other host is tried: copy it there from huggingface.co/{repository}. {_BY_HAND}"
        fetch([f"{mirror}/{repository}/{name}"], scratch, accept, _MOST_BYTES, advice)
        return
    import huggingface_hub

    try:
        copy = huggingface_hub.hf_hub_download(repository, name)
    except Exception as error:  # the hub's errors share no base
        reason = without_secrets(str(error).strip().partition("\n")[0])
        raise SabalError(f"{name} of {repository} could not be fetched: {reason}\n{_BY_HAND}") from None
    fetch([copy], scratch, accept, _MOST_BYTES, _BY_HAND)


def _keep_users(source: Path, file: Path, sha256: str | None) -> None:
    try:
        _keep(source, file, sha256)
    except WrongContent as error:
        raise SabalError(f"{source}: {error}") from None


def _keep(source: Path, file: Path, sha256: str | None = None) -> None:
    with replacing_large(file) as copy:
        shutil.copyfile(source, copy)
        if sha256 and file_sha256(copy) != sha256:
            raise InputChanged(f"{source} changed after the study was planned; run again")
        try:
            safetensors.safe_open(copy, "pt")
        except safetensors.SafetensorError:
            raise WrongContent("cut short, or not a safetensors file") from None


def _convert(source: Path, official_name: str, file: Path) -> None:
    """torchvision publishes pickles. One is opened only if it has its official hash, and for tensors alone."""
    expected = re.search(r"-([0-9a-f]{6,})\.pth$", official_name)
    if not expected or not file_sha256(source).startswith(expected[1]):
        raise WrongContent("it differs from the original")
    weights = torch.load(source, map_location="cpu", weights_only=True)
    # torchvision renames DenseNet's layers as it loads them.
    renamed = {re.sub(r"(denselayer\d+\.(?:norm|conv))\.", r"\1", name): value for name, value in weights.items()}
    with replacing_large(file) as copy:
        safetensors.torch.save_file({name: value.contiguous().clone() for name, value in renamed.items()}, copy)
