"""Which labels are probably wrong."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from pacflow.methods.neighbours import interleaved_parts, nearest

_NEIGHBOURS, _NEIGHBOURS_WEIGHT = 10, 0.25
# An image between two classes is seldom a mistake, and one that fits its label not at all often is.
_BENEFIT_OF_DOUBT = 3
_RIDGE = 0.03  # times the root of the number of images
_ROUNDS = 2


def class_scores(features: np.ndarray, labels: np.ndarray, classes: int) -> np.ndarray:
    """[N, K], each row from the other images' labels alone: by ridge regression, and by its nearest neighbours."""
    points = torch.from_numpy(features - features.mean(axis=0)).float()
    F.normalize(points, out=points)
    given, neighbours = torch.eye(classes)[labels], _neighbours(points)
    gram = points.T @ points + _RIDGE * len(points) ** 0.5 * torch.eye(points.shape[1])
    points = torch.linalg.solve_triangular(torch.linalg.cholesky(gram).T, points, upper=True, left=False)  # whitened
    leverage, believed = points.norm(dim=1, keepdim=True) ** 2, given
    for _ in range(_ROUNDS):
        targets = believed - (usual := believed.mean(dim=0))
        left_out = (points @ (points.T @ targets) - leverage * targets) / (1 - leverage) + usual
        scores = left_out.lerp_(F.embedding_bag(neighbours, believed, mode="mean"), _NEIGHBOURS_WEIGHT)
        # A label that the others clearly contradict has no say in the next round.
        is_contradicted = (scores * given).sum(dim=1) < scores.amax(dim=1) / 2
        believed = torch.where(is_contradicted[:, None], scores.clamp(0, 1), given)
    return scores.numpy()


def _neighbours(points: Tensor) -> Tensor:
    count, rows = min(_NEIGHBOURS, max(1, len(points) // 8)), torch.arange(len(points))
    found = rows.new_empty(len(points), count)
    for part in interleaved_parts(len(points)):
        found[part] = rows[part][nearest(points[part].contiguous(), count)[1]]
    return found


def suspicion(scores: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How far the best other class is ahead of the label, and which that is."""
    others = scores.copy()
    others[np.arange(len(labels)), labels] = -np.inf
    return others.max(axis=1) - _BENEFIT_OF_DOUBT * scores[np.arange(len(labels)), labels], others.argmax(axis=1)
