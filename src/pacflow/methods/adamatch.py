"""AdaMatch (Berthelot et al., 2022): pseudo-labels aligned to the source's classes, under a relative threshold."""

import math

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn

from pacflow.config.method_settings import MethodSettings
from pacflow.methods.objective import Batch, Objective, Stream, Sweep, Terms, with_labels
from pacflow.methods.terms import pseudo_label_losses

_MOMENTUM = 0.999
_REMEMBERED = 128


class AdaMatchSettings(MethodSettings):
    key = "adamatch"

    threshold: float = Field(0.9, ge=0, le=1, description="As a share of the mean confidence on source images.")
    unlabeled_ratio: int = Field(3, ge=1, description="Unlabelled images a step, as a multiple of the batch size.")


class AdaMatch(Objective):
    name = "adamatch"
    sections = (AdaMatchSettings,)
    source_shares: Tensor
    target_shares: Tensor
    weight: Tensor

    def setup(self) -> None:
        self.register_buffer("source_shares", torch.full((self.class_count,), 1 / self.class_count))
        self.register_buffer("target_shares", self.source_shares.repeat(_REMEMBERED, 1))
        self.register_buffer("weight", torch.zeros(()))

    def streams(self) -> dict[str, Stream]:
        size, ratio = self.settings.train.batch_size, self.settings.section(AdaMatchSettings).unlabeled_ratio
        return {
            "source": Stream(("source",), size, ("weak", "strong")),
            "labeled": Stream(("labeled",), size, ("weak", "strong")),
            "unlabeled": Stream(("unlabeled",), ratio * size, ("weak", "strong")),
        }

    def before_step(self, step: int, sweep: Sweep) -> bool:
        self.weight.fill_((1 - math.cos(min(math.pi, 2 * math.pi * step / self.settings.train.steps))) / 2)
        return False

    def losses(self, batch: Batch) -> Terms:
        streams = with_labels(batch).values()
        known, unknown = [view for drawn in streams for view in drawn.views], batch["unlabeled"].views
        *logits, weak, strong = self.logits(torch.cat(known + unknown)).split([len(view) for view in known + unknown])
        logits = self.interpolated(logits, known)
        labels = [drawn.labels for drawn in streams for _ in drawn.views]
        supervised = torch.stack([F.cross_entropy(*pair) for pair in zip(logits, labels, strict=True)]).sum() / 2

        with torch.no_grad():
            source, guesses = logits[0].softmax(dim=1), weak.softmax(dim=1)
            self.source_shares.lerp_(source.mean(dim=0), 1 - _MOMENTUM)
            self.target_shares.copy_(torch.cat([self.target_shares[1:], guesses.mean(dim=0, keepdim=True)]))
            guesses = F.normalize(guesses * (self.source_shares + 1e-6) / (self.target_shares.mean(dim=0) + 1e-6), p=1)
            sure = guesses.amax(dim=1) >= self.settings.section(AdaMatchSettings).threshold * source.amax(dim=1).mean()
        yield "loss_labeled", supervised.detach()
        yield "pseudo_label_rate", sure.float().mean()
        yield "loss", supervised + self.weight * pseudo_label_losses(strong, guesses, sure).mean()

    def interpolated(self, together: list[Tensor], views: list[Tensor]) -> list[Tensor]:
        """At random between the logits that BatchNorm gives with the unlabelled images and without them."""
        if not any(isinstance(layer, nn.BatchNorm2d) for layer in self.features.modules()):
            return together
        # Copies take this pass's updates of the statistics, and are thrown away.
        statistics = {name: value.clone() for name, value in self.features.named_buffers()}
        apart = self.head(torch.func.functional_call(self.features, statistics, torch.cat(views)))
        mixed = torch.lerp(torch.cat(together), apart, torch.rand_like(apart))
        return list(mixed.split([len(view) for view in views]))
