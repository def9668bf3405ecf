"""The intensity range that a run's images of over 8 bits share."""

from collections.abc import Sequence

import numpy as np

from pacflow.standalone.intensity import FULL_SCALES

Levels = Sequence[Sequence[float]]  # each image's darkest and brightest value
_ROOM = 0.05  # on each side, for images to come
_ALIKE = 2  # two ranges share one if each keeps half its contrast in it
_STRAY = 0.15


def choose_range(target: Levels, source: Levels, earlier: Sequence[float] = ()) -> list[float]:
    """The target's, then the source's if it is quite another. An `earlier` one that still fits keeps the caches."""
    ranges = [_range_of(np.array(levels)) for levels in (target, source) if levels]
    if not ranges:
        return list(earlier)
    low, high = min(low for low, _ in ranges), max(high for _, high in ranges)
    is_shared = all(high - low <= _ALIKE * (top - bottom) for bottom, top in ranges)
    chosen = [low, high] if is_shared else [value for pair in ranges for value in pair]
    if len(earlier) == len(chosen):
        now, before = np.reshape(chosen, (-1, 2)), np.reshape(earlier, (-1, 2))
        stray = np.maximum(before[:, 0] - now[:, 0], now[:, 1] - before[:, 1])
        if (stray <= _STRAY * np.diff(before)[:, 0]).all() and (np.diff(before) <= _ALIKE * np.diff(now)).all():
            return list(earlier)
    return chosen


def _range_of(levels: np.ndarray) -> tuple[float, float]:
    darkest, brightest = levels.T
    low, high = np.percentile(darkest, 5, method="nearest"), np.percentile(brightest, 95, method="nearest")
    span = high - low  # an image that lies further out than this is let saturate
    low, high = darkest[darkest >= low - span].min(), brightest[brightest <= high + span].max()
    for scale in FULL_SCALES:  # then they look as they would have in 8 bits
        if low >= 0 and high <= scale <= _ALIKE * (high - low):
            return 0.0, scale
    room = _ROOM * (high - low) or 0.5
    return float(low - room), float(high + room)
