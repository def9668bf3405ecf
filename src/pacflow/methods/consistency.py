"""PAC's training: labels on both domains, and agreement between two views of each unlabelled image."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from pacflow.config.declarations import ConsistencyDeclaration
from pacflow.methods.alignment import align
from pacflow.methods.objective import Batch, Objective, Stream, StreamBatch, Sweep, Terms, labeled_streams, with_labels
from pacflow.methods.refinement import refine
from pacflow.methods.smoothing import SmoothedLabels

_MOMENTUM = 0.95  # of the classes' recent shares


def consistency_loss(targets: Tensor, strong_logits: Tensor, threshold: float) -> Tensor:
    """Cross-entropy from confident soft targets [B, K] to the strong view, averaged over the whole batch."""
    confident = targets.amax(dim=1) > threshold
    return (F.cross_entropy(strong_logits, targets.detach(), reduction="none") * confident).mean()


class Consistency(Objective, ConsistencyDeclaration):
    name = "cr"
    recent_shares: Tensor

    def setup(self) -> None:
        settings = self.settings
        self.options = options = settings.consistency
        self.first_step = int(options.warmup_share * settings.train.steps)
        self.warming_up = self.first_step > 0
        self.relabel_every = math.ceil((settings.train.steps - self.first_step) / options.relabelings)
        is_shared = options.smoothing or options.refinements
        self.smoothed = SmoothedLabels(options.smoothing, options.neighbours) if is_shared else None
        if options.balance:
            self.register_buffer("recent_shares", torch.full((self.class_count,), 1 / self.class_count))

    def streams(self) -> dict[str, Stream]:
        size = self.settings.train.batch_size
        unlabeled = Stream(("unlabeled",), self.options.unlabeled_ratio * size, ("weak", "strong"))
        return {**labeled_streams(size, self.options.labeled_view), "unlabeled": unlabeled}

    def before_step(self, step: int, sweep: Sweep) -> bool:
        self.warming_up, options = step < self.first_step, self.options
        if self.smoothed and not self.warming_up and (step - self.first_step) % self.relabel_every == 0:
            (features, _), labeled = sweep("unlabeled"), sweep("labeled")
            if rounds := options.refinements:
                guesses = refine(features, labeled, sweep("source"), self.class_count, rounds, options.alignment)
            else:
                guesses = self.head(features).softmax(dim=1)
            self.smoothed.update(features, guesses, *labeled)
            if options.alignment:
                self.smoothed.targets = align(self.smoothed.targets, options.alignment)
            return True
        return step == self.first_step

    def losses(self, batch: Batch) -> Terms:
        if self.options.one_pass and not self.warming_up:
            yield from self._in_one_pass(batch)
            return
        for name, drawn in with_labels(batch).items():
            yield f"loss_{name}", self._supervised(self.logits(drawn.views[0]), drawn)
        if not self.warming_up:
            targets = self._targets(batch["unlabeled"])
            yield from self._agreement(targets, self.logits(batch["unlabeled"].views[1]))

    def _in_one_pass(self, batch: Batch) -> Terms:
        """BatchNorm then sees both domains at once, and a small network keeps the processor busy."""
        streams, targets = with_labels(batch), self._targets(batch["unlabeled"])
        views = [*(drawn.views[0] for drawn in streams.values()), batch["unlabeled"].views[1]]
        *known, strong = self.logits(torch.cat(views)).split([len(view) for view in views])
        pairs = zip(streams.items(), known, strict=True)
        terms = {f"loss_{name}": self._supervised(logits, drawn) for (name, drawn), logits in pairs}
        terms |= self._agreement(targets, strong)
        yield from ((name, value.detach()) for name, value in terms.items())
        yield "loss", torch.stack([value for name, value in terms.items() if name.startswith("loss")]).sum()

    def _supervised(self, logits: Tensor, drawn: StreamBatch) -> Tensor:
        return F.cross_entropy(logits, drawn.labels, label_smoothing=self.options.label_smoothing)

    @torch.no_grad()
    def _targets(self, unlabeled: StreamBatch) -> Tensor:
        options = self.options
        weak = unlabeled.views[0]
        targets = self.smoothed.targets[unlabeled.rows] if self.smoothed else self.logits(weak).softmax(dim=1)
        if options.balance:
            self.recent_shares.lerp_(targets.mean(dim=0), 1 - _MOMENTUM)
            targets = F.normalize(targets / (self.recent_shares + 1e-6) ** options.balance, p=1)
        targets = F.normalize(targets**options.sharpen, p=1)
        if options.hard:  # an unsure image is left with no class, and so below any threshold
            surest = targets.amax(dim=1, keepdim=True)
            targets = ((targets == surest) & (surest > options.threshold)).float()
        return targets

    def _agreement(self, targets: Tensor, strong_logits: Tensor) -> Terms:
        threshold = self.options.threshold
        yield "pseudo_label_rate", (targets.amax(dim=1) > threshold).float().mean()
        yield "loss_consistency", self.options.weight * consistency_loss(targets, strong_logits, threshold)


class Pac(Consistency):
    """The same training. The presets put pretraining before it."""

    name = "pac"
