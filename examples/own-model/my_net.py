"""A network of your own. sabal fills in `in_channels` and `num_classes`; `depth` comes from model_args."""

from torch import Tensor, nn


class Net(nn.Module):
    def __init__(self, in_channels: int, num_classes: int, depth: int = 2) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for level in range(depth):
            width = 16 * 2**level
            layers += [nn.Conv2d(in_channels, width, 3, padding=1), nn.BatchNorm2d(width), nn.ReLU(), nn.MaxPool2d(2)]
            in_channels = width
        self.body = nn.Sequential(*layers)
        self.head = nn.Linear(in_channels, num_classes)

    def forward(self, images: Tensor) -> Tensor:
        logits: Tensor = self.head(self.body(images).mean((2, 3)))
        return logits
