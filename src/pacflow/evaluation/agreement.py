"""What can be said without labels of a model that is to replace another."""

import numpy as np

LEAST_AGREEMENT = 0.6
FEWEST_IMAGES = 5  # of a class, for its loss to mean anything
COLLAPSED = 0.2  # the share of a class's images below which it counts as lost


def surer_half(confidence: np.ndarray) -> np.ndarray:
    """The rows on which to compare: where the earlier model is in doubt, disagreeing with it is the point."""
    return np.argsort(-confidence)[: (len(confidence) + 1) // 2]


def agreement(before: np.ndarray, after: np.ndarray, confidence: np.ndarray) -> float:
    """The share of the earlier model's surer predictions that the later one keeps."""
    rows = surer_half(confidence)
    return float((before[rows] == after[rows]).mean()) if len(rows) else 1.0
