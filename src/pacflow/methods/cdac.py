"""CDAC (Li et al., 2021): adversarial clustering of pairs, pseudo-labels, and agreement between strong views."""

import math
from typing import Any

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor

from pacflow.config.method_settings import MethodSettings
from pacflow.methods.objective import Batch, Sweep, Terms
from pacflow.methods.source_and_target import TwoUpdates
from pacflow.methods.terms import pseudo_label_losses, reverse


class CdacSettings(MethodSettings):
    key = "cdac"

    threshold: float = Field(0.95, ge=0, le=1, description="Confidence that a pseudo-label must reach.")
    top: int = Field(5, ge=1, description="Images are alike if so many of their largest features are the same ones.")
    weight: float = Field(30, ge=0, description="Final weight of the agreement between two strong views.")
    ramp_steps: int = Field(20_000, ge=1, description="Steps over which that weight grows.")

    @classmethod
    def for_short_run(cls, steps: int) -> dict[str, Any]:
        return {"ramp_steps": 2 * steps}


def pair_loss(features: Tensor, weak: Tensor, strong: Tensor, top: int) -> Tensor:
    """Whether two images share a class, by their probabilities, against whether their largest features coincide."""
    largest = features.topk(min(top, features.shape[1])).indices.sort().values
    alike = (largest[:, None] == largest[None]).all(dim=2)
    with torch.autocast(weak.device.type, enabled=False):
        same = (weak @ strong.T).clamp(max=1)
    return -(torch.where(alike, same, 1 - same) + 1e-7).log().mean()


class Cdac(TwoUpdates):
    name = "cdac"
    sections = (CdacSettings,)
    unlabeled_views = ("weak", "strong", "strong")
    weight: Tensor

    @classmethod
    def paper_recipe(cls, backbone: str) -> dict[str, Any]:
        return {"model": {"head_width": 0}}

    def setup(self) -> None:
        self.register_buffer("weight", torch.zeros(()))

    def before_step(self, step: int, sweep: Sweep) -> bool:
        options = self.settings.section(CdacSettings)
        self.weight.fill_(options.weight * math.exp(-5 * (1 - min(1, step / options.ramp_steps)) ** 2))
        return False

    def adapt(self, batch: Batch) -> Terms:
        options = self.settings.section(CdacSettings)
        weak, strong, other = (self.features(view) for view in batch["unlabeled"].views)
        opposed = [self.head(reverse(features)).softmax(dim=1) for features in (weak, strong)]
        clustering = -pair_loss(weak.detach(), opposed[0], opposed[1], options.top)
        guesses, logits = opposed[0].detach(), self.head(other)
        sure = guesses.amax(dim=1) >= options.threshold
        agreement = F.mse_loss(self.head(strong).softmax(dim=1), logits.softmax(dim=1))
        yield "pseudo_label_rate", sure.float().mean()
        yield "loss_unlabeled", clustering + pseudo_label_losses(logits, guesses, sure).mean() + self.weight * agreement
