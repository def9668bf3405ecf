"""Ridge regression as a quick probe of features, with leave-one-out in closed form."""

import torch
import torch.nn.functional as F
from torch import Tensor

_RIDGE = 0.3


def left_out_scores(features: Tensor, targets: Tensor, shown: Tensor) -> Tensor:
    """Row i is what ridge regression on every image but i makes of `shown[i]`."""
    mean = features.mean(dim=0)
    features, shown = F.normalize(features - mean), F.normalize(shown - mean)
    inverse = _inverse(features)
    weights, likeness = inverse @ targets, shown @ features.T
    return likeness @ weights - ((likeness * inverse).sum(dim=1) / inverse.diagonal())[:, None] * weights


def centred(labels: Tensor) -> Tensor:
    targets = F.one_hot(labels).float()
    return targets - targets.mean(dim=0)


def scores_for(others: Tensor, features: Tensor, targets: Tensor) -> Tensor:
    """What ridge regression on `features` makes of other images."""
    mean = features.mean(dim=0)
    features, others = F.normalize(features - mean), F.normalize(others - mean)
    return others @ features.T @ _inverse(features) @ targets


def _inverse(features: Tensor) -> Tensor:
    return torch.linalg.inv(features @ features.T + _RIDGE * torch.eye(len(features), device=features.device))
