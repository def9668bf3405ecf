"""What the classes survive, measured on labelled images with a network's starting features and a linear probe."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from pacflow.data import operations as ops
from pacflow.evaluation.ridge import centred, left_out_scores
from pacflow.standalone.backbone import Backbone

_KEPT, _KEPT_BY_EACH = 0.7, 0.25  # the share of the probe's margin that must survive: on the whole, and in every class
_CLEAR_MARGIN = 0.4  # of a class that the probe knows well enough to judge by
_KEPT_WITHOUT_COLOR = 0.6
# Rotation teaches nothing where images have no upright, and where a glance tells it, it only wears the features down.
_GREY = 2  # the mean gap between channels, of 255
_WORTH_LEARNING = 0.42, 0.92
_FEWER_ERRORS, _MORE_RIGHT = 0.6, 0.05  # what larger images must bring, since they cost steps


@dataclass(frozen=True)
class Invariances:
    flip: bool
    turn: bool
    color: bool
    has_color: bool
    rotation_accuracy: float
    rotation_pays: bool
    image_size: int


def measure(network: Backbone, images: Tensor, labels: Tensor, target: Tensor, sizes: list[int]) -> Invariances:
    """`images` with their `labels`, and unlabelled `target` images, are uint8 batches."""
    by_size = {size: _features(network, _resized(images, size)) for size in sizes}
    errors = {size: 1 - _accuracy(found, labels) for size, found in by_size.items()}
    size = sizes[0]
    for larger in sizes[1:]:
        if errors[larger] < min(_FEWER_ERRORS * errors[size], errors[size] - _MORE_RIGHT):
            size = larger
    images, plain = _resized(images, size), by_size[size]
    margins = _margins(plain, labels, plain)

    def survives(changed: Tensor) -> bool:
        after = _margins(plain, labels, _features(network, changed))
        of_each = [(margins[labels == k].mean(), after[labels == k].mean()) for k in labels.unique()]
        each_does = all(now > _KEPT_BY_EACH * before for before, now in of_each if before > _CLEAR_MARGIN)
        return bool(after.mean() > _KEPT * margins.mean().clamp(min=0)) and each_does

    # A network can learn to ignore colour, so here the probe is fitted anew. Mirror images it would confuse for good.
    order = torch.arange(len(images), device=images.device)
    recolored = _features(network, ops.solarize(ops.hue(images, order * 0.618 % 1), 256.0 * (order % 4 > 0)))
    color = _margins(recolored, labels, recolored).mean() > _KEPT_WITHOUT_COLOR * margins.mean().clamp(min=0)

    turned = torch.cat([part.rot90(k, dims=(2, 3)) for k, part in enumerate(_resized(target, size).tensor_split(4))])
    turns = torch.cat([torch.full_like(part, k) for k, part in enumerate(torch.arange(len(target)).tensor_split(4))])
    told = _accuracy(_features(network, turned), turns.to(target.device))
    turn = survives(images.rot90(1, dims=(2, 3))) and survives(images.rot90(2, dims=(2, 3)))
    pays = not turn and _WORTH_LEARNING[0] < told < _WORTH_LEARNING[1]
    has_color = bool((target.amax(dim=1) - target.amin(dim=1)).sum() > _GREY * target[:, 0].numel())
    return Invariances(survives(images.flip(-1)), turn, bool(color), has_color, told, pays, size)


def _resized(images: Tensor, size: int) -> Tensor:
    parts = [F.interpolate(part.float(), (size, size), mode="bilinear", antialias=True) for part in images.split(32)]
    return torch.cat(parts).round().to(torch.uint8)


@torch.no_grad()
def _features(backbone: Backbone, images: Tensor) -> Tensor:
    """Pooled over quadrants, so that they still say where things are."""
    read = getattr(backbone.network, "forward_features", backbone.network)
    maps = torch.cat([read(backbone.normalize(part)) for part in images.split(32)])
    return (F.adaptive_avg_pool2d(maps, 2) if maps.dim() == 4 else maps).flatten(start_dim=1)


def _accuracy(features: Tensor, labels: Tensor) -> float:
    scores = left_out_scores(features, centred(labels), features) + F.one_hot(labels).float().mean(dim=0)
    return (scores.argmax(dim=1) == labels).float().mean().item()


def _margins(features: Tensor, labels: Tensor, shown: Tensor) -> Tensor:
    """For each image: 1 if the probe gives exactly its label, and 0 if it knows nothing."""
    targets = centred(labels)
    return (left_out_scores(features, targets, shown) * targets).sum(dim=1) / (targets.square().sum(dim=1) + 1e-12)
