"""DANN (Ganin and Lempitsky, 2015): features from which a discriminator cannot tell the domain."""

import math
from typing import Any

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn

from pacflow.config.method_settings import MethodSettings
from pacflow.methods.objective import Batch, Sweep, Terms
from pacflow.methods.source_and_target import WithUnlabeled, labeled_inputs, labeled_loss
from pacflow.methods.terms import reverse


class AdversarySettings(MethodSettings):
    key = "adversary"

    weight: float = Field(1.0, ge=0, description="Of the domain loss of DANN and CDAN.")
    ramp_steps: int = Field(10_000, ge=1, description="Steps over which the reversed gradient grows to full strength.")

    @classmethod
    def for_short_run(cls, steps: int) -> dict[str, Any]:
        return {"ramp_steps": steps}


class Dann(WithUnlabeled):
    name = "dann"
    sections = (AdversarySettings,)
    needs_source = True
    strength: Tensor

    def setup(self) -> None:
        self.register_buffer("strength", torch.zeros(()))
        self.discriminator = self.build_discriminator()

    def build_discriminator(self) -> nn.Module:
        return nn.Sequential(nn.Linear(self.width, 512), nn.ReLU(), nn.Linear(512, 512), nn.ReLU(), nn.Linear(512, 1))

    def before_step(self, step: int, sweep: Sweep) -> bool:
        self.strength.fill_(2 / (1 + math.exp(-10 * step / self.settings.section(AdversarySettings).ramp_steps)) - 1)
        return False

    def losses(self, batch: Batch) -> Terms:
        features, unlabeled = self.features(labeled_inputs(batch)), self.features(batch["unlabeled"].views[0])
        source = features[: len(batch["source"].labels)]
        supervised = labeled_loss(self.head(features), batch)
        domain = (self.domain_loss(source, 1.0) + self.domain_loss(unlabeled, 0.0)) / 2
        yield "loss_labeled", supervised.detach()
        yield "loss_domain", domain.detach()
        yield "loss", supervised + self.settings.section(AdversarySettings).weight * domain

    def domain_loss(self, features: Tensor, domain: float) -> Tensor:
        return self.mistakes(features, domain).mean()

    def mistakes(self, inputs: Tensor, domain: float) -> Tensor:
        """[B]: the discriminator's loss on each image."""
        verdicts = self.discriminator(reverse(inputs, self.strength)).float().squeeze(1)
        return F.binary_cross_entropy_with_logits(verdicts, torch.full_like(verdicts, domain), reduction="none")
