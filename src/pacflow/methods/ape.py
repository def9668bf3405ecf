"""APE (Kim and Kim, 2020), as its authors released it: attract, perturb, explore."""

from typing import Any

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor

from pacflow.config.method_settings import MethodSettings
from pacflow.methods.objective import Batch, Terms
from pacflow.methods.perturbation import changed, steady, steepest
from pacflow.methods.source_and_target import TwoUpdates, labeled_inputs, labeled_loss
from pacflow.methods.terms import divergence, entropy, pseudo_label_losses
from pacflow.methods.vat import target_images

_BANDWIDTHS = (1, 2, 5, 10)


class ApeSettings(MethodSettings):
    key = "ape"

    attraction: float = Field(10, ge=0, description="Weight of the discrepancy between labelled and unlabelled.")
    entropy_limit: float = Field(0.5, gt=0, description="Entropy, in nats, below which an image gets a pseudo-label.")
    perturbation: float = Field(10, ge=0, description="Weight of the perturbation loss.")
    radius: float = Field(25, gt=0, description="Length of the change to a normalised 224 px image.")


def discrepancy(these: Tensor, those: Tensor) -> Tensor:
    """The biased squared MMD between two sets of unit vectors."""

    def likeness(a: Tensor, b: Tensor) -> Tensor:
        with torch.autocast(a.device.type, enabled=False):
            squared = 2 - 2 * a @ b.T
        return torch.stack([torch.exp(-squared / (2 * width**2)).mean() for width in _BANDWIDTHS]).sum()

    return likeness(these, these) + likeness(those, those) - 2 * likeness(these, those)


class Ape(TwoUpdates):
    name = "ape"
    sections = (ApeSettings,)
    needs_pixels = True

    @classmethod
    def paper_recipe(cls, backbone: str) -> dict[str, Any]:
        batch_size, limit = {"resnet34": (16, 0.5), "alexnet": (24, 0.3)}.get(backbone, (24, 0.5))
        return {"train": {"batch_size": batch_size}, "ape": {"entropy_limit": limit}}

    def losses(self, batch: Batch) -> Terms:
        known, unknown = self.features(labeled_inputs(batch)), self.features(batch["unlabeled"].views[0])
        supervised, logits = labeled_loss(self.head(known), batch), self.head(unknown)
        options = self.settings.section(ApeSettings)
        attraction = options.attraction * discrepancy(F.normalize(known.float()), F.normalize(unknown.float()))
        sure = entropy(logits) < options.entropy_limit
        exploration = pseudo_label_losses(logits, logits, sure).sum() / (sure.sum() + 1e-5)
        yield "loss_labeled", supervised.detach()
        yield "pseudo_label_rate", sure.float().mean()
        yield "loss", supervised + attraction + exploration

    def adapt(self, batch: Batch) -> Terms:
        images, options = target_images(batch), self.settings.section(ApeSettings)
        worst = steepest(self.features, images, lambda found: entropy(self.head(found)).mean(), probe=1.0)
        with steady(self.features):
            clean = self.features(images).float()
        perturbed = F.normalize(self.features(changed(self.features, images, options.radius * worst)).float())
        # Over feature dimensions, not classes, as in the released code.
        yield "loss_perturbation", options.perturbation * divergence(clean, perturbed) / self.width
