"""SLA (Yu and Lin, 2023): source labels are softened towards how the target's class centres see each image."""

import math
from collections.abc import Sequence
from typing import Any, Literal

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor

from pacflow.config.method_settings import MethodSettings
from pacflow.methods.cdac import Cdac
from pacflow.methods.entropy import Mme
from pacflow.methods.objective import Batch, Objective, Phase, Stream, Sweep, Terms, with_labels
from pacflow.methods.source_and_target import SourceAndTarget

_BASES: dict[str, type[Objective]] = {"s+t": SourceAndTarget, "mme": Mme, "cdac": Cdac}


class SlaSettings(MethodSettings):
    key = "sla"

    base: Literal["s+t", "mme", "cdac"] = Field("mme", description="The method whose source labels are adapted.")
    share: float = Field(0.3, ge=0, le=1, description="How much of a source label comes from the target's centres.")
    sharpness: float = Field(0.6, gt=0, description="Distances to the centres are multiplied by this.")
    warmup_steps: int = Field(2000, ge=0, description="Steps of the base method alone.")
    every: int = Field(500, ge=1, description="Steps between updates of the centres.")

    @classmethod
    def for_short_run(cls, steps: int) -> dict[str, Any]:
        return {"warmup_steps": steps // 5, "every": math.ceil(steps / 20)}


class Sla(Objective):
    name = "sla"
    sections = (SlaSettings,)
    needs_source = True
    centres: Tensor

    @classmethod
    def builds_on(cls, settings: Any) -> list[str]:
        return [settings.section(SlaSettings).base]

    def setup(self) -> None:
        self.base = _BASES[self.settings.section(SlaSettings).base](self.features, self.head, self.settings).as_part()
        self.register_buffer("centres", torch.zeros(self.class_count, self.width))
        self.adapting = False

    def streams(self) -> dict[str, Stream]:
        return self.base.streams()

    def phases(self) -> Sequence[Phase]:
        return [self.losses, *self.base.phases()[1:]]

    def scheduled_step(self, step: int) -> int:
        warmup = self.settings.section(SlaSettings).warmup_steps
        return step if step < warmup else step - warmup

    def before_step(self, step: int, sweep: Sweep) -> bool:
        options = self.settings.section(SlaSettings)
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
        streams, options = with_labels(batch), self.settings.section(SlaSettings)
        for name, drawn in streams.items():
            features, targets = self.features(drawn.views[0]), drawn.labels
            if name == "source" and self.adapting:
                seen_as = (-options.sharpness * torch.cdist(self.embedded(features), self.centres)).softmax(dim=1)
                targets = (options.share * seen_as).scatter_add(
                    1, targets[:, None], torch.full_like(seen_as, 1 - options.share)
                )
            yield f"loss_{name}", F.cross_entropy(self.head(features), targets) / len(streams)
