"""The change of axes that an adapter starts with: it damps the directions that say little of an image's class."""

import torch
from torch import Tensor

_SHALLOW_WEIGHT = 0.4  # of each earlier layer's features, beside the last one's
_CHANGE_FLOOR = 0.5  # changes smaller than this share of the mean one are left alone


def fit_axes(target: Tensor, source: Tensor, changes: Tensor, layers: int, whiten: float) -> Tensor:
    """[width, width / layers], from each domain's centred features and what augmentation did to the target's."""
    spreads = target.unflatten(1, (layers, -1)).norm(dim=2).mean(dim=0) + 1e-12
    weights = torch.full_like(spreads, _SHALLOW_WEIGHT)
    weights[0] = 1
    scales = (weights / spreads).repeat_interleave(target.shape[1] // layers)

    variances, directions = _principal(changes * scales, min(changes.shape))
    damping = (1 + variances / (_CHANGE_FLOOR * variances.mean() + 1e-12)) ** -0.5
    axes = scales.diag() + (scales[:, None] * directions * (damping - 1)) @ directions.T
    if layers > 1:
        width = target.shape[1] // layers
        widest = _principal(torch.cat([target, source]) @ axes, width)[1]
        # Turned back towards the last layer's own axes: along principal ones, Adam would favour the faintest.
        left, _, right = torch.linalg.svd(widest[:width].T)
        axes = axes @ widest @ left @ right
    return axes @ whitening(target @ axes, whiten)


def whitening(centred: Tensor, power: float) -> Tensor:
    """The widest directions tell more of style than of class. Features come out with a mean variance of 1."""
    variances, directions = _principal(centred, centred.shape[1])
    scales = (variances + variances.mean() / 2 + 1e-12) ** -power
    scales /= ((variances * scales**2).mean() + 1e-12).sqrt()
    return directions * scales @ directions.T


def _principal(centred: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The variances [count] along the widest directions [width, count]."""
    if count == len(centred):
        _, lengths, directions = torch.linalg.svd(centred, full_matrices=False)
        return lengths**2 / len(centred), directions.T
    variances, directions = torch.linalg.eigh((centred.T @ centred).double() / len(centred))
    return variances[-count:].clamp(min=0).float(), directions[:, -count:].float()
