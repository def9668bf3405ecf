"""A student learns a teacher's answers for the unlabelled images, and keeps to them when the images are changed."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from pacflow.methods.objective import Batch, Objective, Stream, Terms

_SHARPEN = 2  # a calibrated teacher's doubt is mostly noise to so short a training


class Distillation(Objective):
    targets: Tensor

    def learn_from(self, probabilities: Tensor) -> None:
        """[N, K], for the unlabelled images in the order of their stream."""
        self.register_buffer("targets", F.normalize(probabilities**_SHARPEN, p=1), persistent=False)

    def streams(self) -> dict[str, Stream]:
        size = self.settings.train.batch_size
        return {
            "weak": Stream(("unlabeled",), size, ("weak",)),
            "strong": Stream(("unlabeled",), size, ("strong",)),
            "labeled": Stream(("labeled",), math.ceil(size / 4), ("strong",)),
            "source": Stream(("source",), math.ceil(size / 3), ("weak",)),  # so that the old domain is not forgotten
        }

    def losses(self, batch: Batch) -> Terms:
        # In one pass, so that BatchNorm keeps the statistics that the student will meet.
        logits = self.logits(torch.cat([drawn.views[0] for drawn in batch.values()]))
        targets = [
            self.targets[drawn.rows] if name in ("weak", "strong") else F.one_hot(drawn.labels, self.class_count)
            for name, drawn in batch.items()
        ]
        yield "loss", F.cross_entropy(logits, torch.cat(targets).float(), label_smoothing=0.05)
