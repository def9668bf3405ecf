"""VAT (Miyato et al., 2018): consistency under the small change to which a prediction is most sensitive."""

import torch
from torch import Tensor

from pacflow.methods.objective import Batch, Objective, Terms
from pacflow.methods.perturbation import changed, steady, steepest
from pacflow.methods.source_and_target import WithUnlabeled
from pacflow.methods.terms import divergence


def target_images(batch: Batch) -> Tensor:
    return torch.cat([batch[name].views[0] for name in ("labeled", "unlabeled") if name in batch])


def vat_loss(model: Objective, images: Tensor) -> Tensor:
    options = model.settings.vat
    with steady(model.features):
        with torch.no_grad(), torch.autocast(images.device.type, enabled=False):
            clean = model.logits(images)
        worst = steepest(model.features, images, lambda found: divergence(clean, model.head(found)), options.probe)
        return options.weight * divergence(clean, model.logits(changed(model.features, images, options.radius * worst)))


class Vat(WithUnlabeled):
    def losses(self, batch: Batch) -> Terms:
        yield from super().losses(batch)
        yield "loss_consistency", vat_loss(self, target_images(batch))
