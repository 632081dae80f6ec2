"""The model file: safetensors, with the model's description as JSON under the metadata key `sabal`."""

import json
from dataclasses import asdict
from pathlib import Path

import safetensors
import safetensors.torch
import torch

from sabal.errors import SabalError
from sabal.models.classifier import Classifier, ModelSpec
from sabal.models.weights import set_weights
from sabal.records.storage import as_record
from sabal.records.trust import is_trusted

FORMAT = 3  # earlier ones lack some of ModelSpec's fields, whose defaults then hold, and have `ranges`


def serialise(classifier: Classifier) -> bytes:
    """Holds no time, path or host, so equal models are equal files."""
    weights = {name: value.cpu().contiguous().clone() for name, value in classifier.network.state_dict().items()}
    description = json.dumps({"format": FORMAT} | asdict(classifier.spec), sort_keys=True)
    return safetensors.torch.save(weights, metadata={"sabal": description})


def load_classifier(path: Path, trust_code: bool = False) -> Classifier:
    """On the CPU, in evaluation mode."""
    try:
        with safetensors.safe_open(path, "pt") as file:
            description = json.loads((file.metadata() or {})["sabal"])
        weights = safetensors.torch.load_file(path)
    except (safetensors.SafetensorError, KeyError, ValueError):
        raise SabalError(f"{path} is not a sabal model, or is damaged") from None
    if (version := description.pop("format")) > FORMAT:
        raise SabalError(f"{path} was made by a newer sabal; upgrade to open it")
    if version < 3:  # with one scale for all channels
        ranges, channels = description.pop("ranges"), description["shape"][2]
        description["pixel_format"] = {"scales": {depth: [scale] * channels for depth, scale in ranges.items()}}
    spec = as_record(ModelSpec, description)
    if spec.code and not (trust_code or is_trusted(spec.code)):
        raise SabalError(
            f"{path} carries Python code ({', '.join(spec.code)}) that you have not trained with on this machine. "
            "If you trust whoever made it, add --trust-code, or trust_code=True in Python."
        )
    with torch.random.fork_rng([]):  # initial weights must not use up the caller's random numbers
        classifier = Classifier(spec)
    set_weights(classifier.network, weights)
    return classifier.eval()
