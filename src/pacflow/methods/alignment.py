"""Nudging pseudo-labels towards an estimate of how common each class is."""

import torch
import torch.nn.functional as F
from torch import Tensor

_EVEN_SPREAD = 0.5  # a median gap in log size beyond which the classes are taken to be truly uneven
_OUTLIER = 1.2  # a gap in log size beyond which one class is taken to be truly rare, or truly common
_ROUNDS = 10


def estimate_prior(shares: Tensor, strength: float) -> Tensor:
    """Confusion makes even classes look a little uneven, so small gaps are shrunk. Large ones are believed."""
    gaps = shares.log() - shares.log().median()
    evenness = (1 - (gaps.abs().median() / _EVEN_SPREAD) ** 2).clamp(min=0)
    return (gaps * (1 - strength * evenness * torch.exp(-((gaps / _OUTLIER) ** 4)))).softmax(dim=0)


def align(probabilities: Tensor, strength: float) -> Tensor:
    """Rescale the classes of [N, K] until their shares are the estimated prior."""
    prior = estimate_prior(_shares(probabilities), strength)
    for _ in range(_ROUNDS):
        probabilities = F.normalize(probabilities * (prior / _shares(probabilities)).sqrt(), p=1)
    return probabilities


def _shares(probabilities: Tensor) -> Tensor:
    # Squared, or the thin spread of doubt over every class would make any prior look uniform.
    return F.normalize(probabilities**2, p=1).mean(dim=0) + 1e-6
