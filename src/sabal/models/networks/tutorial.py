"""The networks of the tutorials: convolutions without padding, then dense layers, with ReLU between."""

from collections.abc import Sequence

from torch import nn

from sabal.errors import SabalError
from sabal.models.networks.dense import Linear


class TutorialNet(nn.Sequential):
    def __init__(
        self,
        input_shape: Sequence[int],
        num_classes: int,
        filters: Sequence[int] = (),
        kernel: int = 3,
        pool: bool = False,
        hidden: Sequence[int] = (),
        output_dropout: float = 0.0,
    ) -> None:
        channels, height, width = input_shape
        layers: list[nn.Module] = []
        for count in filters:
            layers.append(nn.Conv2d(channels, count, kernel))
            channels, height, width = count, height - kernel + 1, width - kernel + 1
            if pool:
                layers.append(nn.MaxPool2d(2))
                height, width = height // 2, width // 2
            layers.append(nn.ReLU(inplace=True))
        if min(height, width) < 1:
            raise SabalError(
                f"images of {input_shape[1]}×{input_shape[2]} pixels are too small for this network's "
                "convolutions; use larger images or another model"
            )
        # A ReLU gives the same values after a pool or a flattening as before it, and is cheaper there.
        layers = [*layers[:-1], nn.Flatten(), nn.ReLU()] if filters else [nn.Flatten()]
        features = channels * height * width
        for count in hidden:
            layers += [Linear(features, count), nn.ReLU(inplace=True)]
            features = count
        layers.append(nn.Linear(features, num_classes))
        if output_dropout:
            layers.append(nn.Dropout(output_dropout))
        super().__init__(*layers)
