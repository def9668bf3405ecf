"""The classes that one model gets clearly more wrong than another, which an average hides."""

from typing import NamedTuple

import numpy as np
from scipy.stats import binom

_SIGNIFICANCE, _LEAST_DROP = 0.05, 0.1


class Drop(NamedTuple):
    name: str
    before: float
    after: float
    images: int


def outweighs(these: int, those: int, significance: float = _SIGNIFICANCE) -> bool:
    """McNemar's exact test, one-sided."""
    return bool(binom.sf(these - 1, these + those, 0.5) <= significance)


def worse_classes(labels: np.ndarray, before: np.ndarray, after: np.ndarray) -> list[Drop]:
    """All three are class names, for the same images. The largest drop comes first."""
    drops = []
    for name in np.unique(labels):
        was, now = before[labels == name] == name, after[labels == name] == name
        if was.mean() - now.mean() >= _LEAST_DROP and outweighs((was & ~now).sum(), (now & ~was).sum()):
            drops.append(Drop(str(name), float(was.mean()), float(now.mean()), len(was)))
    return sorted(drops, key=lambda drop: drop.after - drop.before)
