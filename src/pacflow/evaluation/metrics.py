"""How good a set of predictions is."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

CALIBRATION_BINS = 10


@dataclass
class Scores:
    images: int
    accuracy: float
    accuracy_low: float  # the 95% Wilson interval
    accuracy_high: float
    balanced_accuracy: float  # over the classes that have images
    calibration_error: float
    per_class: list[float | None]
    confusion: list[list[int]]  # [true][predicted]
    calibration: list[tuple[float, float, int]]  # mean confidence, accuracy and images of each bin that has any


@dataclass
class Gain:
    """One model against another, image by image."""

    gain: float
    fixed: int
    broken: int
    p_value: float  # McNemar's exact test, two-sided


def wilson_interval(right: int, count: int) -> tuple[float, float]:
    """Written out, since importing SciPy's would double the time of `compare`."""
    z = NormalDist().inv_cdf(0.975)
    centre, spread = right + z**2 / 2, z * (right * (count - right) / count + z**2 / 4) ** 0.5
    low, high = ((centre + sign * spread) / (count + z**2) for sign in (-1, 1))
    return float(low) if right else 0.0, float(high) if right < count else 1.0


def score(probabilities: np.ndarray, labels: np.ndarray) -> Scores:
    predicted, confidence = probabilities.argmax(axis=1), probabilities.max(axis=1)
    right = predicted == labels
    low, high = wilson_interval(int(right.sum()), len(right))
    classes = probabilities.shape[1]
    confusion = np.bincount(classes * labels + predicted, minlength=classes**2).reshape(classes, classes)
    per_class = [float(row[index] / row.sum()) if row.any() else None for index, row in enumerate(confusion)]
    bins = np.minimum(confidence * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
    calibration = [
        (float(confidence[inside].mean()), float(right[inside].mean()), int(inside.sum()))
        for inside in (bins == number for number in np.unique(bins))
    ]
    return Scores(
        images=len(labels),
        accuracy=float(right.mean()),
        accuracy_low=low,
        accuracy_high=high,
        balanced_accuracy=float(np.mean([value for value in per_class if value is not None])),
        calibration_error=sum(abs(claimed - actual) * count for claimed, actual, count in calibration) / len(labels),
        per_class=per_class,
        confusion=confusion.tolist(),
        calibration=calibration,
    )


def paired_gain(before_right: np.ndarray, after_right: np.ndarray) -> Gain:
    from scipy.stats import binomtest

    fixed, broken = int((after_right & ~before_right).sum()), int((before_right & ~after_right).sum())
    p_value = float(binomtest(fixed, fixed + broken).pvalue) if fixed + broken else 1.0
    return Gain((fixed - broken) / len(before_right), fixed, broken, p_value)
