"""Formulas that several methods share."""

import torch.nn.functional as F
from torch import Tensor


def entropy(logits: Tensor) -> Tensor:
    """[B, K] -> [B], in nats."""
    return -(logits.softmax(dim=1) * logits.log_softmax(dim=1)).sum(dim=1)


def divergence(these: Tensor, those: Tensor) -> Tensor:
    """KL(softmax(these) || softmax(those)), averaged over the batch."""
    return F.kl_div(those.log_softmax(dim=1), these.log_softmax(dim=1), reduction="batchmean", log_target=True)


def pseudo_label_losses(logits: Tensor, guesses: Tensor, chosen: Tensor) -> Tensor:
    """[B]: cross-entropy to each guess's likeliest class, or 0 where it was not chosen."""
    return F.cross_entropy(logits, guesses.argmax(dim=1), reduction="none") * chosen


def reverse(values: Tensor, strength: Tensor | float = 1.0) -> Tensor:
    """The same values, whose gradient is multiplied by -strength."""
    return values.detach() - strength * (values - values.detach())
