"""Training only a network's last layer, on features that are computed once."""

import hashlib
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from sabal.data.packed import TRAIN, VAL, Dataset
from sabal.engine.engine import Engine
from sabal.engine.scoring import Scorer
from sabal.errors import Interrupted, SabalError
from sabal.files import key_of
from sabal.models.classifier import Classifier
from sabal.progress import progress
from sabal.records.seals import seal_of, sound, write_seal
from sabal.scratch import replacing_large
from sabal.signals import Requests

_ROWS_FOR_STATISTICS = 10_000


class Probe(nn.Module):
    """A linear layer on standardised features, so that one learning rate suits every network."""

    mean: Tensor
    std: Tensor

    def __init__(self, classifier: Classifier, features: NDArray[np.float32], data: Dataset) -> None:
        super().__init__()
        self.linear = nn.Linear(features.shape[1], classifier.spec.outputs)
        nn.init.zeros_(self.linear.weight)
        nn.init.zeros_(self.linear.bias)
        rows = data.rows(TRAIN)
        sample = torch.from_numpy(features[rows[:: -(-len(rows) // _ROWS_FOR_STATISTICS)]])
        std = sample.std(0, correction=0)
        self.register_buffer("mean", sample.mean(0))
        self.register_buffer("std", std + 0.1 * std.mean() + 1e-6)  # so that a nearly dead feature stays small

    def forward(self, features: Tensor) -> Tensor:
        outputs: Tensor = self.linear((features - self.mean) / self.std)
        return outputs

    @torch.no_grad()
    def install(self, classifier: Classifier) -> None:
        """Makes the network's own last layer compute what this does."""
        head = _head(classifier)
        head.weight.copy_(self.linear.weight / self.std)
        head.bias.copy_(self.linear.bias - head.weight @ self.mean)


def features_of(
    classifier: Classifier, engine: Engine, data: Dataset, folder: Path, basis: object, requests: Requests
) -> NDArray[np.float32]:
    """The last layer's input for each packed image, other than the test images. Runs with the same body share it."""
    head = _head(classifier)
    body = hashlib.sha256()
    for tensor in classifier.network.state_dict(keep_vars=True).values():
        if tensor is not head.weight and tensor is not head.bias:
            body.update(tensor.detach().cpu().numpy().tobytes())
    file = folder / f"{key_of([body.hexdigest(), repr(classifier.spec), data.record.content_key, basis])}.npy"
    if not sound(seal_of(file)):
        with replacing_large(file) as partial:
            features = np.lib.format.open_memmap(partial, "w+", np.float32, (len(data.images), head.in_features))
            _compute(classifier, engine, head, data, features, requests)
            features.flush()
        write_seal(seal_of(file), [file])
    return np.asarray(np.load(file, mmap_mode="r"))


def _compute(
    classifier: Classifier, engine: Engine, head: nn.Linear, data: Dataset, out: NDArray[np.float32], requests: Requests
) -> None:
    def features(images: Tensor) -> Tensor:
        seen: list[Tensor] = []
        with head.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0])):
            outputs = classifier.network(classifier.scaling(classifier.shrink(images)))
        if len(seen) != 1 or not torch.allclose(outputs, head(seen[0]), rtol=0, atol=0, equal_nan=True):
            raise SabalError(_no_head(classifier))
        return seen[0]

    rows, done = data.rows(TRAIN, VAL), 0
    classifier.eval()
    with progress("features", len(rows), " images") as advance:
        for batch in Scorer(engine, features, classifier.spec.shape).batches(data.images, rows):
            out[rows[done : done + len(batch)]] = batch
            done += len(batch)
            advance(len(batch))
            if requests.stop:
                raise Interrupted


def _head(classifier: Classifier) -> nn.Linear:
    linear = [layer for layer in classifier.network.modules() if isinstance(layer, nn.Linear)]
    heads = [layer for layer in linear if layer.out_features == classifier.spec.outputs and layer.bias is not None]
    if not heads:
        raise SabalError(_no_head(classifier))
    return heads[-1]


def _no_head(classifier: Classifier) -> str:
    return f"{classifier.spec.model} does not end in one nn.Linear with a bias, which a probe trains; use finetune"
