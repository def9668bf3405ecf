"""MoCo (He et al., 2020), as PAC's authors used it, with no projection: tell an image's other view from a queue."""

import copy

import torch
import torch.nn.functional as F
from torch import Tensor

from pacflow.methods.objective import Batch, Terms
from pacflow.methods.pretext import Pretext, both_domains


class Moco(Pretext):
    views = ("strong", "strong")
    queue: Tensor

    def setup(self) -> None:
        self.keys = copy.deepcopy(self.features).requires_grad_(False)
        self.register_buffer("queue", F.normalize(torch.randn(self.settings.moco.queue, self.width)))

    def losses(self, batch: Batch) -> Terms:
        options = self.settings.moco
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
