"""A reconstruction of BiAT (Jiang et al., 2020), whose code and settings are unpublished."""

import copy

import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn

from pacflow.config.method_settings import MethodSettings, VatSettings
from pacflow.methods.entropy import EntropySettings, Mme
from pacflow.methods.objective import Batch, StreamBatch, Terms, with_labels
from pacflow.methods.perturbation import changed, steady, steepest
from pacflow.methods.vat import vat_loss


class BiatSettings(MethodSettings):
    key = "biat"

    radius: float = Field(3.5, gt=0, description="Length of the changes to labelled images, as for VAT.")
    weight: float = Field(1.0, ge=0, description="Of each loss on changed labelled images.")


class Biat(Mme):
    name = "biat"
    sections = (BiatSettings, EntropySettings, VatSettings)
    title = "BiAT (a reconstruction)"
    needs_pixels = True

    def setup(self) -> None:
        self.target_head = copy.deepcopy(self.head)

    def losses(self, batch: Batch) -> Terms:
        """Averaged: their sum would act as four times the learning rate, and does worse than S+T."""
        weight = self.settings.section(BiatSettings).weight
        total = 1 + weight + ("labeled" in batch) * (1 + weight * ("source" in batch))
        for name, loss in self.labeled_terms(batch):
            yield name, loss / total

    def labeled_terms(self, batch: Batch) -> Terms:
        yield from super().losses(batch)
        streams = with_labels(batch)
        for name, drawn in streams.items():
            yield f"loss_attacked_{name}", self.changed_loss(drawn, self.head, +1) / len(streams)
        if "labeled" in batch:
            target = batch["labeled"]
            yield "loss_target_head", F.cross_entropy(self.target_head(self.features(target.views[0])), target.labels)
        if len(streams) == 2:  # source images, moved towards what a classifier of the target alone expects
            yield "loss_moved_source", self.changed_loss(batch["source"], self.target_head, -1)

    def adapt(self, batch: Batch) -> Terms:
        yield from super().adapt(batch)
        yield "loss_consistency", vat_loss(self, batch["unlabeled"].views[0])

    def changed_loss(self, drawn: StreamBatch, judge: nn.Module, sign: int) -> Tensor:
        """The loss on images that were changed so as to raise (+1) or lower (-1) the judge's loss."""
        images, options = drawn.views[0], self.settings.section(BiatSettings)
        direction = steepest(self.features, images, lambda found: F.cross_entropy(judge(found), drawn.labels))
        with steady(self.features):
            logits = self.logits(changed(self.features, images, sign * options.radius * direction))
        return options.weight * F.cross_entropy(logits, drawn.labels)
