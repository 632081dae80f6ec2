"""Whether a new image is of the kind that a model was trained on."""

from sabal.data.images.decoding import Decoded, Preparation
from sabal.data.images.planes import Unreadable
from sabal.data.images.showing import are_grey
from sabal.records.datasets import EIGHT_BIT

_HARMLESS_CLIPPING = 0.001  # a few hot pixels


def note_on(image: Decoded, preparation: Preparation) -> str:
    """Raises if the image cannot be read as the training images were."""
    trained, notes = preparation.format, [image.remarks(_HARMLESS_CLIPPING)]
    if image.depth != EIGHT_BIT and image.depth not in trained.scales:
        raise Unreadable(f"deeper than 8 bits ({image.depth}), unlike the training images, so its scale is unknown")
    if image.depth == EIGHT_BIT and not trained.has_eight_bit:
        notes.append("it has 8 bits, and the training images had more")
    if preparation.channels == 3 and not trained.has_grey and are_grey(image.pixels[None])[0]:
        notes.append("it is grey, and the training images were in colour")
    if image.stored_channels > preparation.stored_channels:
        notes.append("it is in colour, and was made grey as the training images were")
    return "; ".join(filter(None, notes))
