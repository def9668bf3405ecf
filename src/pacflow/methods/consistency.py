"""PAC's training: labels on both domains, and agreement between two views of each unlabelled image."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from pacflow.methods.alignment import align
from pacflow.methods.objective import Batch, Objective, Stream, Sweep, Terms, labelled, labelled_streams
from pacflow.methods.smoothing import SmoothedLabels


def consistency_loss(targets: Tensor, strong_logits: Tensor, threshold: float) -> Tensor:
    """Cross-entropy from confident soft targets [B, K] to the strong view, averaged over the whole batch."""
    confident = targets.amax(dim=1) > threshold
    return (F.cross_entropy(strong_logits, targets.detach(), reduction="none") * confident).mean()


class Consistency(Objective):
    def setup(self) -> None:
        settings = self.settings
        self.options = options = settings.consistency
        self.first_step = int(options.warmup_share * settings.train.steps)
        self.warming_up = self.first_step > 0
        self.relabel_every = math.ceil((settings.train.steps - self.first_step) / options.relabelings)
        self.smoothed = SmoothedLabels(options.smoothing, options.neighbours) if options.smoothing else None

    def streams(self) -> dict[str, Stream]:
        size = self.settings.train.batch_size
        unlabeled = Stream(("unlabeled",), self.options.unlabeled_ratio * size, ("weak", "strong"))
        return {**labelled_streams(size, self.options.labeled_view), "unlabeled": unlabeled}

    def before_step(self, step: int, sweep: Sweep) -> bool:
        self.warming_up = step < self.first_step
        if self.smoothed and not self.warming_up and (step - self.first_step) % self.relabel_every == 0:
            features, _ = sweep("unlabeled")
            self.smoothed.update(features, self.head(features).softmax(dim=1), *sweep("labeled"))
            if self.options.alignment:
                self.smoothed.targets = align(self.smoothed.targets, self.options.alignment)
            return True
        return step == self.first_step

    def losses(self, batch: Batch) -> Terms:
        for name, drawn in labelled(batch).items():
            yield f"loss_{name}", F.cross_entropy(self.logits(drawn.views[0]), drawn.labels)
        if self.warming_up:
            return
        (weak, strong), rows = batch["unlabeled"].views, batch["unlabeled"].rows
        with torch.no_grad():
            targets = self.smoothed.targets[rows] if self.smoothed else self.logits(weak).softmax(dim=1)
            targets = F.normalize(targets**self.options.sharpen, p=1)
        threshold = self.options.threshold
        yield "pseudo_label_rate", (targets.amax(dim=1) > threshold).float().mean()
        yield "loss_consistency", self.options.weight * consistency_loss(targets, self.logits(strong), threshold)
