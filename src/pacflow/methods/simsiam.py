"""SimSiam (Chen and He, 2021): predict one view's projection from another's."""

import torch.nn.functional as F
from torch import nn

from pacflow.methods.objective import Batch, Terms
from pacflow.methods.pretext import Pretext, both_domains


def _layer(inputs: int, outputs: int) -> list[nn.Module]:
    return [nn.Linear(inputs, outputs, bias=False), nn.BatchNorm1d(outputs), nn.ReLU()]


class SimSiam(Pretext):
    views = ("zoomed", "zoomed")
    unscheduled = ("predictor.",)

    def setup(self) -> None:
        width, wide = self.width, self.settings.simsiam.width
        last = nn.Linear(width, wide, bias=False), nn.BatchNorm1d(wide, affine=False)
        self.projector = nn.Sequential(*_layer(width, width), *_layer(width, width), *last)
        self.predictor = nn.Sequential(*_layer(wide, wide // 4), nn.Linear(wide // 4, wide))

    def losses(self, batch: Batch) -> Terms:
        one, other = (self.projector(self.features(both_domains(batch, view))) for view in (0, 1))
        there = F.cosine_similarity(self.predictor(one), other.detach())
        back = F.cosine_similarity(self.predictor(other), one.detach())
        yield "spread", F.normalize(one.detach().float()).std(dim=0).mean() * one.shape[1] ** 0.5  # 0 is collapse
        yield "loss", -(there + back).mean() / 2
