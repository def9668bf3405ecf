"""Pseudo-labels that similar images share, by label propagation over a nearest-neighbour graph."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from scipy import sparse
from torch import Tensor, nn

from pacflow.methods.neighbours import MOST_COMPARED, interleaved_parts, nearest

_ROUNDS = 20


class SmoothedLabels(nn.Module):
    targets: Tensor

    def __init__(self, strength: float, neighbours: int) -> None:
        super().__init__()
        self.strength, self.neighbours = strength, neighbours
        self.register_buffer("targets", torch.empty(0))
        self.register_load_state_dict_pre_hook(_take_shape)

    def update(self, features: Tensor, probabilities: Tensor, anchors: Tensor, anchor_labels: Tensor) -> None:
        """`anchors` are the labelled target images' features; their labels are held fixed."""
        self.targets = probabilities.clone()
        if not self.strength:
            return
        known = F.one_hot(anchor_labels[:MOST_COMPARED], probabilities.shape[1]).float()
        for part in interleaved_parts(len(features)):
            points = torch.cat([anchors[:MOST_COMPARED], features[part]]) if len(known) else features[part]
            start = torch.cat([known, probabilities[part]]).cpu().numpy()
            smoothed = propagate(neighbour_graph(points, self.neighbours), start, len(known), self.strength)
            self.targets[part] = torch.from_numpy(smoothed[len(known) :]).to(probabilities.device)


def _take_shape(module: SmoothedLabels, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    module.targets = module.targets.new_empty(state[f"{prefix}targets"].shape)


def neighbour_graph(features: Tensor, neighbours: int) -> sparse.csr_array:
    """Each image is joined to its nearest by cubed cosine; symmetric, and normalised by degree."""
    points, count = F.normalize(features.float()), min(neighbours, len(features) - 1)
    cosines, columns = (values.flatten().cpu() for values in nearest(points, count))
    rows = np.arange(len(points), dtype=np.int64).repeat(count)
    weights = (cosines.clamp(min=0) ** 3).numpy()
    graph = sparse.csr_array((weights, (rows, columns.numpy())), shape=(len(points), len(points)))
    graph = graph + graph.T
    scale = sparse.diags_array(np.maximum(graph.sum(axis=1), np.float32(1e-8)) ** -0.5)
    return (scale @ graph @ scale).tocsr()


def propagate(graph: sparse.csr_array, start: np.ndarray, fixed: int, strength: float) -> np.ndarray:
    """Iterate Z = strength A Z + (1 - strength) P, with the first `fixed` rows held."""
    current = start
    for _ in range(_ROUNDS):
        current = strength * (graph @ current) + (1 - strength) * start
        current[:fixed] = start[:fixed]
    return current / current.sum(axis=1, keepdims=True)
