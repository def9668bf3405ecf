"""Calibrating a model that learnt from its own pseudo-labels, without spending a label on it."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import softmax

_SHARPEST, _SOFTEST = 0.25, 5.0
_SUREST = 0.97  # any more, and images of no known class would be certain too
_IMAGES = 5000


def with_temperature(probabilities: np.ndarray, factor: float) -> np.ndarray:
    """What the model gives once its temperature is multiplied by `factor`."""
    return softmax(np.log(probabilities.clip(min=1e-37)) / factor, axis=1)


def temperature_factor(adapted: np.ndarray, accuracy: float) -> float:
    """The factor at which mean confidence equals the estimated accuracy."""

    def excess(factor: float) -> float:
        return with_temperature(adapted[:_IMAGES], factor).max(axis=1).mean() - min(_SUREST, accuracy)

    if excess(_SHARPEST) <= 0:
        return _SHARPEST
    return _SOFTEST if excess(_SOFTEST) >= 0 else round(brentq(excess, _SHARPEST, _SOFTEST, xtol=1e-3), 2)
