"""CDAC (Li et al., 2021): adversarial clustering of pairs, pseudo-labels, and agreement between strong views."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from pacflow.methods.objective import Batch, Sweep, Terms
from pacflow.methods.source_and_target import TwoUpdates
from pacflow.methods.terms import pseudo_label_losses, reverse


def pair_loss(features: Tensor, weak: Tensor, strong: Tensor, top: int) -> Tensor:
    """Whether two images share a class, by their probabilities, against whether their largest features coincide."""
    largest = features.topk(min(top, features.shape[1])).indices.sort().values
    alike = (largest[:, None] == largest[None]).all(dim=2)
    with torch.autocast(weak.device.type, enabled=False):
        same = (weak @ strong.T).clamp(max=1)
    return -(torch.where(alike, same, 1 - same) + 1e-7).log().mean()


class Cdac(TwoUpdates):
    unlabeled_views = ("weak", "strong", "strong")
    weight: Tensor

    def setup(self) -> None:
        self.register_buffer("weight", torch.zeros(()))

    def before_step(self, step: int, sweep: Sweep) -> bool:
        options = self.settings.cdac
        self.weight.fill_(options.weight * math.exp(-5 * (1 - min(1, step / options.ramp_steps)) ** 2))
        return False

    def adapt(self, batch: Batch) -> Terms:
        options = self.settings.cdac
        weak, strong, other = (self.features(view) for view in batch["unlabeled"].views)
        opposed = [self.head(reverse(features)).softmax(dim=1) for features in (weak, strong)]
        clustering = -pair_loss(weak.detach(), opposed[0], opposed[1], options.top)
        guesses, logits = opposed[0].detach(), self.head(other)
        sure = guesses.amax(dim=1) >= options.threshold
        agreement = F.mse_loss(self.head(strong).softmax(dim=1), logits.softmax(dim=1))
        yield "pseudo_label_rate", sure.float().mean()
        yield "loss_unlabeled", clustering + pseudo_label_losses(logits, guesses, sure).mean() + self.weight * agreement
