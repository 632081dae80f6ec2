"""How a network was made, in the words of a paper's methods. Every clause comes from a run's record."""

from collections.abc import Iterator

from sabal.config.measures import as_typed, describe
from sabal.config.settings import PRETRAINED, Settings
from sabal.records.runs import Identity
from sabal.report.words import counted, listed, rounded

_OPTIMISERS = {"adam": "Adam", "adamw": "AdamW", "sgd": "SGD", "muon": "Muon and Adam", "muon-sgd": "Muon and SGD"}
_LOSSES = {"binary": "binary cross-entropy", "cross-entropy": "cross-entropy"}
_HEADS = {
    "pooled": "Its head was a linear layer on the mean and the maximum of its last features.",
    "depths": "Its head was a linear layer on the mean and the spread of its features at up to four depths.",
}


def network_in_words(identity: Identity) -> str:
    return " ".join([*_network(identity), *_training(identity.settings), *_augmentation(identity.settings)])


def _network(identity: Identity) -> Iterator[str]:
    settings = identity.settings
    arguments = f" ({describe(settings.model_args)})" if settings.model_args else ""
    start = {None: "random weights", PRETRAINED: "its published weights"}.get(settings.weights, "weights from a file")
    yield f"The network, {settings.model}{arguments}, started from {start}."
    if settings.prepare:
        yield f"Each image was first filtered by {settings.prepare}."
    if settings.size:
        yield f"It was given the images at {settings.size[0]}×{settings.size[1]} pixels."
    if settings.head in _HEADS:
        yield _HEADS[settings.head]
    if identity.fold and identity.fold.keeps_validation:
        yield f"One of {identity.fold.of} folds of the training images was left out."


def _training(settings: Settings) -> Iterator[str]:
    weighted = ", weighted by class" if settings.class_weights else ""
    if settings.optimizer == "ridge":
        yield f"Only its last layer was fitted, by ridge regression{weighted}, with a cross-validated penalty."
        return
    part = "Its last layer was" if settings.freeze else "It was"
    if settings.top_blocks:
        part = f"Its head and its top {counted(settings.top_blocks, 'block')} were"
    details = [
        f"learning rate {as_typed(settings.lr)}",
        *([f"{as_typed(settings.head_lr)} for the head"] if settings.head_lr else []),
        *([f"a layer-wise decay of {as_typed(settings.layer_decay)}"] if settings.layer_decay < 1 else []),
        f"momentum {as_typed(settings.momentum)}",
        f"{settings.schedule} schedule" + (f" after a warm-up of {settings.warmup:.0%}" if settings.warmup else ""),
        f"batches of up to {settings.batch_size}",
        *([f"weight decay {as_typed(settings.weight_decay)}"] if settings.weight_decay else []),
    ]
    loss = _LOSSES.get(settings.loss, f"the loss {settings.loss}")
    loss += f" ({describe(settings.loss_args)})" if settings.loss_args else " of its softmax" * settings.softmax
    loss += f" with label smoothing of {as_typed(settings.label_smoothing)}" if settings.label_smoothing else ""
    length = f"{'at most ' if settings.patience else ''}{rounded(settings.epochs or 0)} epochs"
    optimiser = f"{_OPTIMISERS[settings.optimizer]} ({', '.join(details)})"
    yield f"{part} trained for {length} with {optimiser}, on {loss}{weighted}."
    if settings.patience:
        yield (
            f"Training was to stop after {counted(settings.patience, 'epoch')} without a lower validation loss, "
            "and the best weights were kept."
        )


def _augmentation(settings: Settings) -> Iterator[str]:
    changes = {
        "horizontal flips": settings.flip,
        "vertical flips": settings.flip_vertical,
        f"shifts of up to {counted(settings.shift or 0, 'pixel')}": settings.shift,
        f"turns of up to {as_typed(settings.rotate)}°": settings.rotate,
        f"zooms of up to {settings.zoom:.0%}": settings.zoom,
        f"changes of colour of up to {settings.colour:.0%}": settings.colour,
        f"changes of brightness and contrast of up to {settings.jitter:.0%}": settings.jitter,
        f"mixup (alpha {as_typed(settings.mixup)})": settings.mixup,
        f"the function {settings.augment}": settings.augment,
        f"progressive resizing from {settings.start_size:.0%} of each side": settings.start_size < 1,
    }
    if used := [change for change, is_used in changes.items() if is_used]:
        fixed = f", in {counted(settings.views, 'fixed view')} of each" if settings.top_blocks else ""
        yield f"Training images were augmented by {listed(used)}{fixed}."
    mirrors = settings.average_flips and (settings.flip or settings.flip_vertical)
    if views := ["mirrored"] * mirrors + ["shifted"] * bool(settings.average_shifts and settings.shift):
        unsure = " of which it was unsure" if settings.average_shifts else ""
        yield f"Its predictions{unsure} were averaged over {listed(views)} views."
