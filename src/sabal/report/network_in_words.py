"""How a network was made, in the words of a paper's methods. Every clause comes from a run's record."""

from collections.abc import Iterator

from sabal.config.architectures import TORCHVISION, is_from_library, seen_size
from sabal.config.measures import as_typed, describe
from sabal.config.settings import PRETRAINED, Settings
from sabal.records.runs import Identity
from sabal.report.references import Bibliography
from sabal.report.words import counted, listed, rounded

_OPTIMISERS = {
    "adam": ("Adam", "kingma2015"),
    "adamw": ("AdamW", "loshchilov2019"),
    "sgd": ("SGD", None),
    "muon": ("Adam and Muon", "jordan2024muon"),
    "muon-sgd": ("SGD and Muon", "jordan2024muon"),
}
_LOSSES = {"binary": "binary cross-entropy", "cross-entropy": "cross-entropy", "smooth-l1": "the smooth L1 loss"}
_HEADS = {
    "pooled": "Its head was a linear layer on the mean and the maximum of its last features.",
    "depths": "Its head was a linear layer on the mean and the spread of its features at up to four depths.",
}
_SCALINGS = {
    "unit": "scaled to between 0 and 1",
    "symmetric": "scaled to between -1 and 1",
    "standard": "standardised by each channel's mean and deviation in the training images",
    "model": "standardised as in the network's pretraining",
}
_PAPERS = {"dinov2": "oquab2024", "resnet": "he2016", "convnext_": "liu2022"}  # by a part of a library's name
_OF_BUILT_IN = {"strong": "jordan2024", "lenet": "lecun1998"}


def network_in_words(identity: Identity, shape: list[int], sources: Bibliography) -> list[str]:
    """`shape` is that of the packed images."""
    settings = identity.settings
    return [*_network(identity, shape, sources), *_training(settings, sources), *_augmentation(settings, sources)]


def library_of(settings: Settings) -> str | None:
    if not is_from_library(settings.model):
        return None
    return "torchvision" if settings.model.startswith(TORCHVISION) else "timm"


def loss_in_words(settings: Settings, sources: Bibliography) -> str:
    words = _LOSSES.get(settings.loss, f"the loss {settings.loss}")
    if settings.loss_args:
        words += f" ({describe(settings.loss_args)})"
    if settings.softmax:
        words += " of its softmax"
    if settings.label_smoothing:
        words += f" with label smoothing{sources.cite('szegedy2016')} of {as_typed(settings.label_smoothing)}"
    return words + _weighting(settings)


def _network(identity: Identity, shape: list[int], sources: Bibliography) -> Iterator[str]:
    settings, library = identity.settings, library_of(identity.settings)
    name = settings.model + (f" ({describe(settings.model_args)})" if settings.model_args else "")
    if library:
        name += sources.cite(next((key for part, key in _PAPERS.items() if part in settings.model), None))
        name += f" from {library}{sources.cite('wightman2019' if library == 'timm' else None)}"
    name += sources.cite(_OF_BUILT_IN.get(settings.model))
    start = {None: "random weights", PRETRAINED: "its published weights"}.get(settings.weights, "weights from a file")
    fingerprint = f" (SHA-256 {identity.weights_sha256[:12]}…)" if identity.weights_sha256 else ""
    yield f"The network, {name}, started from {start}{fingerprint}."
    if settings.prepare:
        yield f"Each image was first filtered by {settings.prepare}."
    rows, columns = seen_size(settings.model, settings.size, shape)
    is_own_scaling = settings.scaling == "model" and shape[2] not in (1, 3)
    scaling = _SCALINGS["standard" if is_own_scaling else settings.scaling]
    yield f"It was given the images at {rows}×{columns} pixels, {scaling}."
    if settings.head in _HEADS:
        yield _HEADS[settings.head]
    if identity.fold and identity.fold.keeps_validation:
        yield f"One of {identity.fold.of} folds of the training images was left out."


def _weighting(settings: Settings) -> str:
    if isinstance(settings.class_weights, dict):
        return f", weighted by class ({describe(settings.class_weights)})"
    return ", weighted to balance the classes" if settings.class_weights else ""


def _training(settings: Settings, sources: Bibliography) -> Iterator[str]:
    if settings.optimizer == "ridge":
        how = f"by ridge regression{_weighting(settings)}"
        yield f"Only its last layer was fitted, {how}, with a cross-validated penalty."
        return
    part = "Only its last layer was" if settings.freeze else "It was"
    if settings.top_blocks:
        part = f"Only its head and its top {counted(settings.top_blocks, 'block')} were"
    details = [f"learning rate {as_typed(settings.lr)}"]
    if settings.head_lr:
        details.append(f"{as_typed(settings.head_lr)} for the head")
    if settings.layer_decay < 1:
        details.append(f"a layer-wise decay of {as_typed(settings.layer_decay)}")
    details.append(f"{'beta1' if settings.optimizer.startswith('adam') else 'momentum'} {as_typed(settings.momentum)}")
    if settings.weight_decay:
        details.append(f"weight decay {as_typed(settings.weight_decay)}")
    warmup = f" after a warm-up of {_per_cent(settings.warmup)}" if settings.warmup else ""
    details.append(f"{settings.schedule} schedule{warmup}")
    batches = f"batches of up to {settings.batch_size}" + (" (without a last, short one)" if settings.drop_last else "")
    epochs = "1 epoch" if settings.epochs == 1 else f"{rounded(settings.epochs or 0)} epochs"
    name, paper = _OPTIMISERS[settings.optimizer]
    yield (
        f"{part} trained for {'at most ' if settings.patience else ''}{epochs} in {batches}, with {name}"
        f"{sources.cite(paper)} ({', '.join(details)}), on {loss_in_words(settings, sources)}."
    )
    if settings.patience:
        yield (
            f"Training was to stop after {counted(settings.patience, 'epoch')} without a lower validation loss, "
            "and the best weights were kept."
        )


def _augmentation(settings: Settings, sources: Bibliography) -> Iterator[str]:
    mixup = sources.cite("zhang2018" if settings.mixup else None)
    changes = {
        "horizontal flips": settings.flip,
        "vertical flips": settings.flip_vertical,
        f"shifts of up to {counted(settings.shift or 0, 'pixel')}": settings.shift,
        f"turns of up to {as_typed(settings.rotate)}°": settings.rotate,
        f"zooms of up to {_per_cent(settings.zoom)}": settings.zoom,
        f"changes of colour of up to {_per_cent(settings.colour)}": settings.colour,
        f"changes of brightness and contrast of up to {_per_cent(settings.jitter)}": settings.jitter,
        f"mixup{mixup} (alpha {as_typed(settings.mixup)})": settings.mixup,
        f"the function {settings.augment}": settings.augment,
        f"progressive resizing from {_per_cent(settings.start_size)} of each side": settings.start_size < 1,
    }
    if used := [change for change, is_used in changes.items() if is_used]:
        fixed = f", in {counted(settings.views, 'fixed view')} of each" if settings.top_blocks else ""
        yield f"Training images were augmented by {listed(used)}{fixed}."
    else:
        yield "No augmentation was used."
    views = []
    if settings.average_flips and (settings.flip or settings.flip_vertical):
        views.append("mirrored")
    if settings.average_shifts and settings.shift:
        views.append("shifted")
    if views:
        unsure = " of which it was unsure" if settings.average_shifts else ""
        yield f"Its predictions{unsure} were averaged over {listed(views)} views."


def _per_cent(share: float) -> str:
    return f"{100 * share:g}%"
