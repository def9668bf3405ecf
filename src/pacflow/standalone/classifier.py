"""From a backbone's features to classes."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .spec import ModelSpec


class Adapter(nn.Module):
    """The trainable features over a frozen backbone: a fitted change of axes, then a residual correction."""

    centre: Tensor
    axes: Tensor

    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("axes", torch.eye(width))
        self.down, self.up = nn.Linear(width, hidden), nn.Linear(hidden, width, bias=False)
        nn.init.zeros_(self.up.weight)

    def forward(self, features: Tensor) -> Tensor:
        features = (features - self.centre) @ self.axes
        return features + self.up(F.gelu(self.down(features)))


class Head(nn.Module):
    """PAC's head: normalise, one or two linear layers with nothing between them, and a temperature."""

    def __init__(self, width: int, hidden: int, classes: int, temperature: float) -> None:
        super().__init__()
        self.hidden = nn.Linear(width, hidden) if hidden else nn.Identity()
        self.output = nn.Linear(hidden or width, classes, bias=False)
        self.width, self.temperature = width, temperature

    def forward(self, features: Tensor) -> Tensor:
        return self.classify(F.normalize(features.float()))

    def classify(self, directions: Tensor) -> Tensor:
        # Dividing by the temperature would magnify half precision's rounding twentyfold.
        with torch.autocast(directions.device.type, enabled=False):
            return self.output(self.hidden(directions)) / self.temperature


class Classifier(nn.Module):
    def __init__(self, spec: ModelSpec) -> None:
        super().__init__()
        width = spec.backbone.width
        self.adapter = Adapter(width, spec.adapter_width) if spec.adapter_width else nn.Identity()
        self.head = Head(width, spec.head_width, len(spec.classes), spec.temperature)

    def forward(self, features: Tensor) -> Tensor:
        return self.head(self.adapter(features))
