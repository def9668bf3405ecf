"""Which labels are probably wrong."""

import numpy as np
import torch
import torch.nn.functional as F

_NEIGHBOURS, _NEIGHBOURS_WEIGHT = 10, 0.25
_BENEFIT_OF_DOUBT = (
    3  # an image between two classes is seldom a mistake, and one that fits its label not at all often is
)
_RIDGE = 0.03  # times the root of the number of images
_ROUNDS, _ROWS = 2, 2048


def class_scores(features: np.ndarray, labels: np.ndarray, classes: int) -> np.ndarray:
    """[N, K], each row from the other images' labels alone: by ridge regression, and by its nearest neighbours."""
    points = torch.from_numpy(features).double()
    points = F.normalize(points - points.mean(dim=0))
    given, nearest = F.one_hot(torch.from_numpy(labels), classes).double(), _nearest(points.float())
    gram = points.T @ points + _RIDGE * len(points) ** 0.5 * torch.eye(points.shape[1])
    solved = torch.linalg.solve(gram, points.T).T
    leverage, believed = (solved * points).sum(dim=1, keepdim=True), given
    for _ in range(_ROUNDS):
        usual = believed.mean(dim=0)
        left_out = (solved @ (points.T @ (believed - usual)) - leverage * (believed - usual)) / (1 - leverage) + usual
        scores = torch.lerp(left_out, believed[nearest].mean(dim=1), _NEIGHBOURS_WEIGHT)
        # A label that the others clearly contradict has no say in the next round.
        believed = torch.where(
            ((scores * given).sum(dim=1) < scores.amax(dim=1) / 2)[:, None], scores.clamp(0, 1), given
        )
    return scores.numpy()


def _nearest(points: torch.Tensor) -> torch.Tensor:
    count, found = min(_NEIGHBOURS, max(1, len(points) // 8)), []
    for start in range(0, len(points), _ROWS):
        likeness = points[start : start + _ROWS] @ points.T
        likeness.diagonal(start).fill_(-2)
        found.append(likeness.topk(count).indices)
    return torch.cat(found)


def suspicion(scores: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How far the best other class is ahead of the label, and which that is."""
    others = scores.copy()
    others[np.arange(len(labels)), labels] = -np.inf
    return others.max(axis=1) - _BENEFIT_OF_DOUBT * scores[np.arange(len(labels)), labels], others.argmax(axis=1)
