"""SLA (Yu and Lin, 2023): source labels are softened towards how the target's class centres see each image."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from pacflow.methods.cdac import Cdac
from pacflow.methods.entropy import Mme
from pacflow.methods.objective import Batch, Objective, Phase, Stream, Sweep, Terms, with_labels
from pacflow.methods.source_and_target import SourceAndTarget

_BASES: dict[str, type[Objective]] = {"s+t": SourceAndTarget, "mme": Mme, "cdac": Cdac}


class Sla(Objective):
    centres: Tensor

    def setup(self) -> None:
        self.base = _BASES[self.settings.sla.base](self.features, self.head, self.settings).as_part()
        self.register_buffer("centres", torch.zeros(self.class_count, self.width))
        self.adapting = False

    def streams(self) -> dict[str, Stream]:
        return self.base.streams()

    def phases(self) -> Sequence[Phase]:
        return [self.losses, *self.base.phases()[1:]]

    def scheduled_step(self, step: int) -> int:
        return step - self.settings.sla.warmup_steps * (step >= self.settings.sla.warmup_steps)

    def before_step(self, step: int, sweep: Sweep) -> bool:
        options = self.settings.sla
        self.adapting, starting = step >= options.warmup_steps, step == options.warmup_steps
        if starting:
            self.move_centres(*sweep("labeled"))  # for classes that no unlabelled image is taken for
        if starting or (self.adapting and step % options.every == 0):
            features, _ = sweep("unlabeled")
            self.move_centres(features, self.head(features).argmax(dim=1))
        return self.base.before_step(step, sweep) or starting

    def move_centres(self, features: Tensor, labels: Tensor) -> None:
        for label in labels.unique():
            self.centres[label] = self.embedded(features[labels == label]).mean(dim=0)

    def embedded(self, features: Tensor) -> Tensor:
        return F.normalize(features.detach().float()) / self.head.temperature

    def losses(self, batch: Batch) -> Terms:
        streams, options = with_labels(batch), self.settings.sla
        for name, drawn in streams.items():
            features, targets = self.features(drawn.views[0]), drawn.labels
            if name == "source" and self.adapting:
                seen_as = (-options.sharpness * torch.cdist(self.embedded(features), self.centres)).softmax(dim=1)
                targets = (options.share * seen_as).scatter_add(
                    1, targets[:, None], torch.full_like(seen_as, 1 - options.share)
                )
            yield f"loss_{name}", F.cross_entropy(self.head(features), targets) / len(streams)
