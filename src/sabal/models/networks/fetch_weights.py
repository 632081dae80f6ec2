"""Fetching starting weights in the download stage, so that training needs no network."""

import re
import shutil
from pathlib import Path

import safetensors
import safetensors.torch
import torch

from sabal.data.sources.fetch import WrongContent, fetch
from sabal.errors import SabalError, without_secrets
from sabal.files import file_sha256, replacing, write_bytes
from sabal.runtime.jobs import Task
from sabal.models.networks import library
from sabal.config.architectures import is_from_library
from sabal.config.settings import PRETRAINED

_MOST_BYTES = 50 * 10**9


def fetch_weights(task: Task) -> None:
    model, source, file = task["model"], task["source"], Path(task["file"])
    about = library.describe(model) if is_from_library(model) else {}
    by_hand = "Or save the weights as a .safetensors file, and name it with weights: in the experiment."
    if source is None:
        write_bytes(file, b"")  # the name was all there was to check
    elif source != PRETRAINED:
        try:
            _keep(Path(source), file, task["sha256"])
        except WrongContent as error:
            raise SabalError(f"{source}: {error}") from None
    elif url := about.get("url"):
        name = url.rpartition("/")[2]
        place = f"{task['mirror']}/torchvision/{name}" if task["mirror"] else url
        fetch([place], file.parent, lambda copy: _convert(copy, name, file), _MOST_BYTES, by_hand)
    elif not about["repository"]:
        raise SabalError(f"timm has no pretrained weights for {model}; set weights: null to train it from scratch")
    elif task["mirror"]:
        place = f"{task['mirror']}/{about['repository']}/model.safetensors"
        advice = f"With a mirror no other host is tried: copy it there from huggingface.co/{about['repository']}."
        fetch([place], file.parent, lambda copy: _keep(copy, file), _MOST_BYTES, f"{advice} {by_hand}")
    else:
        import huggingface_hub

        try:
            copy = huggingface_hub.hf_hub_download(about["repository"], "model.safetensors")
        except Exception as error:  # the hub's errors share no base
            reason = without_secrets(str(error).strip().partition("\n")[0])
            raise SabalError(f"the weights {about['repository']} could not be fetched: {reason}\n{by_hand}") from None
        _keep(Path(copy), file)


def _keep(source: Path, file: Path, sha256: str | None = None) -> None:
    with replacing(file) as copy:
        shutil.copyfile(source, copy)
        if sha256 and file_sha256(copy) != sha256:
            raise WrongContent("it changed after the study was planned; run again")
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
    write_bytes(file, safetensors.torch.save({name: value.contiguous().clone() for name, value in renamed.items()}))
