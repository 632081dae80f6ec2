"""The model file: safetensors, with the model's description as JSON under the metadata key `sabal`.

The first network's weights and description stand at the top. Those of any others are set apart.
"""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from sabal.errors import SabalError
from sabal.models.classifier import Classifier, ModelSpec
from sabal.models.familiarity import Familiarity
from sabal.models.model import Model
from sabal.models.weights import APART, set_weights
from sabal.records.finish import Finish
from sabal.records.storage import as_record
from sabal.records.trust import is_trusted

FORMAT = 3  # earlier ones have `ranges`, and lack what has a default
_FAMILIAR, _SEEN = f"familiar{APART}", f"seen{APART}fingerprints"


def serialise(model: Model) -> bytes:
    """Holds no time, path or host, so equal models are equal files."""
    tensors = {
        _prefix(number) + name: value.cpu().contiguous().clone()
        for number, member in enumerate(model.members)
        for name, value in member.network.state_dict().items()
    }
    if model.familiarity:
        tensors |= {
            _FAMILIAR + name: value.cpu().contiguous() for name, value in model.familiarity.state_dict().items()
        }
    if model.seen is not None:
        tensors[_SEEN] = model.seen
    first, *others = (asdict(member.spec) for member in model.members)
    description = first | {"format": FORMAT, "others": others, "shares": model.shares, "finish": asdict(model.finish)}
    return safetensors.torch.save(tensors, metadata={"sabal": json.dumps(description, sort_keys=True)})


def load_model(path: Path, trust_code: bool = False) -> Model:
    """On the CPU, in evaluation mode."""
    try:
        with safetensors.safe_open(path, "pt") as file:
            description = json.loads((file.metadata() or {})["sabal"])
        tensors = safetensors.torch.load_file(path)
    except (safetensors.SafetensorError, KeyError, ValueError):
        raise SabalError(f"{path} is not a sabal model, or is damaged") from None
    if description["format"] > FORMAT:
        raise SabalError(f"{path} was made by a newer sabal; upgrade to open it")
    specs = [as_record(ModelSpec, each) for each in (_migrated(description), *description.get("others", ()))]
    for code in (code for spec in specs for code in (spec.code, spec.prepare_code)):
        if code and not (trust_code or is_trusted(code)):
            raise SabalError(
                f"{path} carries Python code ({', '.join(code)}) that you have not trained with on this machine. "
                "If you trust whoever made it, add --trust-code, or trust_code=True in Python."
            )
    with torch.random.fork_rng([]):  # initial weights must not use up the caller's random numbers
        members = list(map(Classifier, specs))
    for number, member in enumerate(members):
        set_weights(member.network, _under(_prefix(number), tensors))
    model = Model(members, description.get("shares", [1]), as_record(Finish, description.get("finish", {})))
    if familiar := _under(_FAMILIAR, tensors):
        model.familiarity = Familiarity.stored(familiar)
    model.seen = tensors.get(_SEEN)
    return model.eval()


def _migrated(description: dict[str, Any]) -> dict[str, Any]:
    if description["format"] >= 3:
        return description
    channels = description["shape"][2]  # which had one scale between them
    scales = {depth: [scale] * channels for depth, scale in description["ranges"].items()}
    return description | {"pixel_format": {"scales": scales}}


def _prefix(member: int) -> str:
    return f"member {member + 1}{APART}" if member else ""


def _under(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    named = {name.removeprefix(prefix): value for name, value in tensors.items() if name.startswith(prefix)}
    return {name: value for name, value in named.items() if APART not in name}
