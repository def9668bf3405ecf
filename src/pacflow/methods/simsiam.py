"""SimSiam (Chen and He, 2021): predict one view's projection from another's."""

from typing import Any

import torch.nn.functional as F
from pydantic import Field
from torch import nn

from pacflow.config.method_settings import MethodSettings
from pacflow.methods.objective import Batch, Terms
from pacflow.methods.pretext import Pretext, both_domains


class SimSiamSettings(MethodSettings):
    key = "simsiam"

    width: int = Field(2048, ge=4, description="Of the projections; the predictor's hidden layer has a quarter of it.")


def _layer(inputs: int, outputs: int) -> list[nn.Module]:
    return [nn.Linear(inputs, outputs, bias=False), nn.BatchNorm1d(outputs), nn.ReLU()]


class SimSiam(Pretext):
    name = "simsiam"
    sections = (SimSiamSettings,)
    views = ("zoomed", "zoomed")
    unscheduled = ("predictor.",)

    @classmethod
    def paper_recipe(cls, backbone: str) -> dict[str, Any]:
        rates = {"head_learning_rate": 0.05, "weight_decay": 1e-4, "schedule": "cosine"}
        return {"pretrain": {"steps": 6800, "batch_size": 128, **rates}}

    def setup(self) -> None:
        width, wide = self.width, self.settings.section(SimSiamSettings).width
        last = nn.Linear(width, wide, bias=False), nn.BatchNorm1d(wide, affine=False)
        self.projector = nn.Sequential(*_layer(width, width), *_layer(width, width), *last)
        self.predictor = nn.Sequential(*_layer(wide, wide // 4), nn.Linear(wide // 4, wide))

    def losses(self, batch: Batch) -> Terms:
        one, other = (self.projector(self.features(both_domains(batch, view))) for view in (0, 1))
        there = F.cosine_similarity(self.predictor(one), other.detach())
        back = F.cosine_similarity(self.predictor(other), one.detach())
        yield "spread", F.normalize(one.detach().float()).std(dim=0).mean() * one.shape[1] ** 0.5  # 0 is collapse
        yield "loss", -(there + back).mean() / 2
