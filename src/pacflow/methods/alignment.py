"""Nudging pseudo-labels towards an estimate of how common each class is."""

import torch
import torch.nn.functional as F
from torch import Tensor

_EVEN_SPREAD = 0.5  # a median gap in log size beyond which the classes are taken to be truly uneven
_OUTLIER = 1.2  # a gap in log size beyond which one class is taken to be truly rare, or truly common
_ROUNDS = 10


def estimate_prior(shares: Tensor, strength: float) -> Tensor:
    """Confusion makes even classes look a little uneven, so small gaps are shrunk. Large ones are believed."""
    gaps = shares.log() - shares.log().quantile(0.5)
    evenness = (1 - (gaps.abs().quantile(0.5) / _EVEN_SPREAD) ** 2).clamp(min=0)
    return (gaps * (1 - strength * evenness * torch.exp(-((gaps / _OUTLIER) ** 4)))).softmax(dim=0)


def align(probabilities: Tensor, strength: float) -> Tensor:
    return rescale(probabilities, estimate_prior(class_shares(probabilities), strength))


def rescale(probabilities: Tensor, prior: Tensor) -> Tensor:
    """Rescale the classes of [N, K] until their shares are the prior."""
    for _ in range(_ROUNDS):
        probabilities = F.normalize(probabilities * (prior / class_shares(probabilities)).sqrt(), p=1)
    return probabilities


def class_shares(probabilities: Tensor) -> Tensor:
    # Squared, or the thin spread of doubt over every class would make any prior look uniform.
    return F.normalize(probabilities**2, p=1).mean(dim=0) + 1e-6
