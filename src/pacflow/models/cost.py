"""What a stored network costs to run."""

import statistics
import time

import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from pacflow.config.auto import Cost
from pacflow.models.features import load_backbone
from pacflow.models.stored import StoredModel
from pacflow.standalone.acceleration import for_prediction
from pacflow.standalone.backbone import Backbone

_WARM_UP, _TIMED = 3, 15


def cost_of(model: StoredModel) -> Cost:
    network, image = _on_the_cpu(model)
    with FlopCounterMode(display=False) as counter:
        network(image)
    return Cost(counter.get_total_flops() / 1e9, any(isinstance(part, nn.BatchNorm2d) for part in network.modules()))


def megabytes(model: StoredModel) -> float:
    return (model.backbone_file.size() + model.classifier_file.size()) / 1e6


@torch.inference_mode()
def milliseconds(model: StoredModel) -> float:
    """For one decoded image, on this machine's CPU."""
    (network, image), times = _on_the_cpu(model), []
    for_prediction(network, image.device)
    for _ in range(_WARM_UP + _TIMED):
        began = time.perf_counter()
        network(image)
        times.append(1000 * (time.perf_counter() - began))
    return statistics.median(times[_WARM_UP:])


def _on_the_cpu(model: StoredModel) -> tuple[Backbone, torch.Tensor]:
    spec = model.spec.backbone
    network = load_backbone(spec, model.backbone_file, torch.device("cpu")).eval().requires_grad_(False)
    return network, torch.zeros(1, 3, spec.image_size, spec.image_size)
