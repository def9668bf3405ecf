"""Rotation pretraining: tell which of four quarter turns an image was given."""

import torch
import torch.nn.functional as F

from pacflow.methods.objective import Batch, Terms
from pacflow.methods.pretext import Pretext


class Rotation(Pretext):
    name = "rotation"
    views = ("rotations",)

    def losses(self, batch: Batch) -> Terms:
        for name, drawn in batch.items():
            turns = drawn.views[0]  # [B, 4, ...]
            logits = self.logits(turns.flatten(end_dim=1))
            labels = torch.arange(4, device=logits.device).repeat(len(turns))
            yield f"accuracy_{name}", (logits.argmax(dim=1) == labels).float().mean()
            yield f"loss_{name}", F.cross_entropy(logits, labels) / len(batch)
