"""How far new target images lie from those that the champion saw, in the champion's own eyes."""

from typing import Any

import numpy as np
from sklearn.metrics.pairwise import cosine_distances

from pacflow.data.snapshot import Snapshot
from pacflow.evaluation.gate_evidence import readable
from pacflow.models.inference import Inference
from pacflow.store.path import StorePath

_IMAGES = 1000
_FEWEST = 5
_FAR = 0.95


def measure_drift(store: StorePath, now: Snapshot, before: Snapshot, champion: Inference) -> dict[str, Any] | None:
    known = {entry.image for entry in before.entries}
    fresh = [entry for entry in now.of("labeled", "unlabeled") if entry.image not in known]
    new, seen = (
        [entry.image for entry in readable(store, champion, entries, _IMAGES)]
        for entries in (fresh, before.of("labeled", "unlabeled"))
    )
    if min(len(new), len(seen)) < _FEWEST:
        return None
    # The backbone's own features: an adapter has learnt to pull every image towards some class.
    distances = compare_features(*(champion.cache.features(images).numpy() for images in (seen, new)))
    shares = [
        np.bincount(champion.probabilities(images).argmax(axis=1), minlength=len(champion.classes)) / len(images)
        for images in (seen, new)
    ]
    moved = np.argsort(-np.abs(shares[1] - shares[0]))[:5]
    return {
        "new_images": len({entry.image for entry in fresh}),
        **distances,
        "class_shift": float(np.abs(shares[1] - shares[0]).sum() / 2),
        "classes": [(champion.classes[k], float(shares[0][k]), float(shares[1][k])) for k in moved],
    }


def compare_features(seen: np.ndarray, new: np.ndarray) -> dict[str, float]:
    """By each image's distance to the nearest seen one. With no drift the ratio is 1, and 5% are far."""
    among = cosine_distances(seen)
    np.fill_diagonal(among, np.inf)
    usual, found = among.min(axis=1), cosine_distances(new, seen).min(axis=1)
    return {
        "distance_ratio": float(found.mean() / max(usual.mean(), 1e-9)),
        "far_share": float((found > np.quantile(usual, _FAR)).mean()),
    }
