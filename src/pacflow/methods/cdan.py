"""CDAN+E (Long et al., 2018): DANN on features joined with predictions, weighted towards confident images."""

import torch
from torch import Tensor, nn

from pacflow.methods.dann import Dann
from pacflow.methods.terms import entropy, reverse

_LARGEST_PRODUCT = 4096  # beyond this, random projections stand in for the outer product
_HIDDEN = 1024


class Cdan(Dann):
    name = "cdan"
    feature_map: Tensor
    class_map: Tensor

    def build_discriminator(self) -> nn.Module:
        self.randomised = self.width * self.class_count > _LARGEST_PRODUCT
        if self.randomised:
            self.register_buffer("feature_map", torch.randn(self.width, _HIDDEN))
            self.register_buffer("class_map", torch.randn(self.class_count, _HIDDEN))
        inputs = _HIDDEN if self.randomised else self.width * self.class_count
        first, second, last = layers = nn.Linear(inputs, _HIDDEN), nn.Linear(_HIDDEN, _HIDDEN), nn.Linear(_HIDDEN, 1)
        for layer in layers:
            nn.init.xavier_normal_(layer.weight)
            nn.init.zeros_(layer.bias)
        return nn.Sequential(first, nn.ReLU(), nn.Dropout(0.5), second, nn.ReLU(), nn.Dropout(0.5), last)

    def domain_loss(self, features: Tensor, domain: float) -> Tensor:
        logits = self.head(features)
        guesses = logits.detach().softmax(dim=1)
        if self.randomised:
            joint = (features @ self.feature_map) * (guesses @ self.class_map) / _HIDDEN**0.5
        else:
            joint = (guesses[:, :, None] * features[:, None, :]).flatten(1)
        weights = 1 + torch.exp(-reverse(entropy(logits), self.strength))
        return (weights * self.mistakes(joint, domain)).sum() / weights.sum().detach()
