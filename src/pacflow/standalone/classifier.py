"""From a backbone's features to classes."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .spec import ModelSpec


class Adapter(nn.Module):
    """The trainable features over a frozen backbone: a fitted change of axes, then a residual correction."""

    centre: Tensor
    axes: Tensor

    def __init__(self, inputs: int, width: int, hidden: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(inputs))
        self.register_buffer("axes", torch.eye(inputs, width))
        self.down, self.up = nn.Linear(width, hidden), nn.Linear(hidden, width, bias=False)
        nn.init.zeros_(self.up.weight)

    def on_axes(self, features: Tensor) -> Tensor:
        return (features - self.centre) @ self.axes

    def forward(self, features: Tensor) -> Tensor:
        features = self.on_axes(features)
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


class LinearHead(nn.Linear):
    """The last layer of an ordinary network."""

    def __init__(self, width: int, classes: int, has_bias: bool, temperature: float) -> None:
        super().__init__(width, classes, has_bias)
        self.width, self.temperature = width, temperature

    @property
    def output(self) -> nn.Linear:
        return self

    def forward(self, features: Tensor) -> Tensor:
        return super().forward(features).float() / self.temperature


class Classifier(nn.Module):
    prototypes: Tensor | None
    head: Any

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__()
        width = spec.adapted_width
        self.adapter = Adapter(spec.backbone.width, width, spec.adapter_width) if spec.adapter_width else nn.Identity()
        classes = len(spec.classes)
        self.head = (
            LinearHead(width, classes, spec.head_has_bias, spec.temperature)
            if spec.head_name
            else Head(width, spec.head_width, classes, spec.temperature)
        )
        self.register_buffer("prototypes", torch.zeros(len(spec.classes), width) if spec.has_prototypes else None)

    def forward(self, features: Tensor) -> Tensor:
        """Pseudo-labels teach the head to be sure even of images of no known class. So an image that is unlike every
        class's labelled examples keeps its likeliest class, with less confidence."""
        logits = self.head(self.adapter(features))
        return logits if self.prototypes is None else logits * self.familiarity(features).clamp(0.05, 1.5)

    def familiarity(self, features: Tensor) -> Tensor:
        """[B, 1]: the cosine to the nearest prototype, which are scaled so that a typical target image gets 1."""
        assert isinstance(self.adapter, Adapter) and self.prototypes is not None
        return (F.normalize(self.adapter.on_axes(features)) @ self.prototypes.T).amax(dim=1, keepdim=True)
