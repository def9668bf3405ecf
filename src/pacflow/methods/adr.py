"""ADR (Saito et al., 2018): the head seeks out images whose class dropout can change, and the features move them."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor

from pacflow.config.method_settings import MethodSettings
from pacflow.methods.objective import Batch, Phase, Terms
from pacflow.methods.source_and_target import WithUnlabeled, labeled_inputs, labeled_loss
from pacflow.methods.terms import divergence


class AdrSettings(MethodSettings):
    key = "adr"

    dropout: float = Field(0.1, gt=0, lt=1, description="On the normalised features.")
    repeats: int = Field(4, ge=1, description="Updates of the features for each one of the head.")


def disagreement(one: Tensor, other: Tensor) -> Tensor:
    return (divergence(one.detach(), other) + divergence(other.detach(), one)) / 2


class Adr(WithUnlabeled):
    name = "adr"
    sections = (AdrSettings,)

    def phases(self) -> Sequence[Phase]:
        return [self.losses, self.train_head, *[self.train_features] * self.settings.section(AdrSettings).repeats]

    def losses(self, batch: Batch) -> Terms:
        yield "loss_labeled", labeled_loss(self.noisy_logits(self.features(labeled_inputs(batch))), batch)

    def train_head(self, batch: Batch) -> Terms:
        with torch.no_grad():
            known, unknown = self.features(labeled_inputs(batch)), self.features(batch["unlabeled"].views[0])
        yield "loss_head", labeled_loss(self.noisy_logits(known), batch) - self.sensitivity(unknown)

    def train_features(self, batch: Batch) -> Terms:
        self.head.requires_grad_(False)
        loss = self.sensitivity(self.features(batch["unlabeled"].views[0]))
        self.head.requires_grad_(True)
        yield "loss_sensitivity", loss

    def noisy_logits(self, features: Tensor) -> Tensor:
        return self.head.classify(F.dropout(F.normalize(features.float()), self.settings.section(AdrSettings).dropout))

    def sensitivity(self, features: Tensor) -> Tensor:
        return disagreement(self.noisy_logits(features), self.noisy_logits(features))
