"""Adversarial changes to images.

Lengths are those of a change to a normalised 224 px image. A smaller image gets the same change per pixel.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
import torch.nn.functional as F
from torch import Tensor, nn


@contextmanager
def steady(features: nn.Module) -> Iterator[None]:
    """No dropout, and BatchNorm's statistics left as they are, so that two passes differ by their inputs alone."""
    was_training = features.training
    features.eval()
    try:
        yield
    finally:
        features.train(was_training)


def changed(features: nn.Module, images: Tensor, change: Tensor) -> Tensor:
    return images + change * features.get_buffer("0.std") * (images.shape[-1] / 224)


def steepest(features: nn.Module, images: Tensor, loss: Callable[[Tensor], Tensor], probe: float = 0.0) -> Tensor:
    """For each image, the unit change that most raises a loss on its features, sought at a random change's end."""
    start = (probe * _unit(torch.randn(images.shape, device=images.device))).requires_grad_()
    with steady(features), torch.autocast(images.device.type, enabled=False):  # the probe is below bf16's resolution
        (gradient,) = torch.autograd.grad(loss(features(changed(features, images, start))), start)
    return _unit(gradient)


def _unit(changes: Tensor) -> Tensor:
    flat = F.normalize(changes.flatten(1), p=float("inf"), eps=1e-37)  # a sure prediction's gradient would underflow
    return F.normalize(flat).view(changes.shape)
