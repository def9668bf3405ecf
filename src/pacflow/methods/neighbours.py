"""Nearest neighbours by cosine, in bounded memory."""

import math

import torch
from torch import Tensor

MOST_COMPARED = 16_384  # images
_BLOCK = 1024


def nearest(points: Tensor, count: int, among: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """For unit vectors, the cosines and the rows [N, count] of the nearest `among`, or else among each other."""
    found = []
    for start in range(0, len(points), _BLOCK):
        cosines = points[start : start + _BLOCK] @ (points if among is None else among).T
        if among is None:
            cosines.diagonal(start).fill_(-2)
        found.append(cosines.topk(count))
    return torch.cat([each.values for each in found]), torch.cat([each.indices for each in found])


def interleaved_parts(images: int) -> list[slice]:
    """Comparing images only within each part keeps the time linear."""
    parts = math.ceil(images / MOST_COMPARED)
    return [slice(first, None, parts) for first in range(parts)]
