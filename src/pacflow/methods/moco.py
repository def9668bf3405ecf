"""MoCo (He et al., 2020), as PAC's authors used it, with no projection: tell an image's other view from a queue."""

import copy
from typing import Any

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor

from pacflow.config.method_settings import MethodSettings
from pacflow.methods.objective import Batch, Terms
from pacflow.methods.pretext import Pretext, both_domains


class MocoSettings(MethodSettings):
    key = "moco"

    queue: int = Field(4096, ge=1, description="Earlier keys that serve as negatives.")
    momentum: float = Field(0.999, ge=0, lt=1, description="Of the key network.")
    temperature: float = Field(0.05, gt=0, description="Similarities are divided by this.")


class Moco(Pretext):
    name = "moco"
    sections = (MocoSettings,)
    views = ("strong", "strong")
    queue: Tensor

    @classmethod
    def paper_recipe(cls, backbone: str) -> dict[str, Any]:
        return {"pretrain": {"steps": 5000, "batch_size": 32}}

    def setup(self) -> None:
        self.keys = copy.deepcopy(self.features).requires_grad_(False)
        self.register_buffer("queue", F.normalize(torch.randn(self.settings.section(MocoSettings).queue, self.width)))

    def losses(self, batch: Batch) -> Terms:
        options = self.settings.section(MocoSettings)
        with torch.no_grad():
            for slow, fast in zip(self.keys.parameters(), self.features.parameters(), strict=True):
                slow.lerp_(fast, 1 - options.momentum)
            keys = F.normalize(self.keys(both_domains(batch, 1)).float())
        queries = F.normalize(self.features(both_domains(batch, 0)).float())
        with torch.autocast(queries.device.type, enabled=False):
            own = (queries * keys).sum(dim=1, keepdim=True)
            logits = torch.cat([own, queries @ self.queue.T], dim=1) / options.temperature
        yield "accuracy", (logits.argmax(dim=1) == 0).float().mean()
        yield "loss", -logits.log_softmax(dim=1)[:, 0].mean()
        self.queue.copy_(torch.cat([keys, self.queue])[: options.queue])  # only now: the gradient needed the old one
