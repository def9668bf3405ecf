"""Several models on the same labelled images."""

from dataclasses import dataclass, field

import numpy as np

from pacflow.evaluation.metrics import paired_gain, wilson_interval
from pacflow.evaluation.worse_classes import Drop, worse_classes

_MOST_VALUES = 30  # a column with more is no grouping


@dataclass(frozen=True)
class Share:
    accuracy: float
    accuracy_low: float  # the 95% Wilson interval
    accuracy_high: float
    images: int


@dataclass(frozen=True)
class Difference:
    """From the first model, on the same images."""

    gain: float
    gain_low: float
    gain_high: float
    fixed: int
    broken: int
    p_value: float
    worse_classes: list[Drop]


@dataclass(frozen=True)
class Threshold:
    confidence: float  # from which on the wanted precision was reached
    coverage: float  # the share of the images that have it


@dataclass(frozen=True)
class ModelScores(Share):
    model: str
    balanced_accuracy: float
    classes: dict[str, Share]
    threshold: Threshold | None
    difference: Difference | None = None
    columns: dict[str, dict[str, Share]] = field(default_factory=dict)


def score_all(
    labels: np.ndarray,
    answers: list[tuple[str, np.ndarray, np.ndarray]],
    columns: dict[str, np.ndarray],
    precision: float,
) -> list[ModelScores]:
    """Each of `answers` is a model's name, its classes by name, and its confidences."""
    found, first = [], answers[0][1]
    for number, (model, guesses, confidence) in enumerate(answers):
        right = guesses == labels
        classes = _by_value(right, labels)
        found.append(
            ModelScores(
                **vars(_share(right)),
                model=model,
                balanced_accuracy=float(np.mean([share.accuracy for share in classes.values()])),
                classes=classes,
                threshold=threshold_for(right, confidence, precision),
                difference=_difference(labels, first, guesses) if number else None,
                columns={
                    name: _by_value(right, cells) for name, cells in columns.items() if len(set(cells)) <= _MOST_VALUES
                },
            )
        )
    return found


def _share(right: np.ndarray) -> Share:
    return Share(float(right.mean()), *wilson_interval(int(right.sum()), len(right)), len(right))


def _by_value(right: np.ndarray, values: np.ndarray) -> dict[str, Share]:
    return {str(value): _share(right[values == value]) for value in np.unique(values)}


def _difference(labels: np.ndarray, before: np.ndarray, after: np.ndarray) -> Difference:
    gain = paired_gain(before == labels, after == labels)
    # Agresti and Min's interval for paired shares: half an image is added to each of the four cells.
    fixed, broken, count = gain.fixed + 0.5, gain.broken + 0.5, len(labels) + 2
    middle, margin = (fixed - broken) / count, 1.96 * (fixed + broken - (fixed - broken) ** 2 / count) ** 0.5 / count
    interval = {"gain_low": max(-1, middle - margin), "gain_high": min(1, middle + margin)}
    return Difference(**vars(gain), **interval, worse_classes=worse_classes(labels, before, after))


def threshold_for(right: np.ndarray, confidence: np.ndarray, precision: float) -> Threshold | None:
    levels, counts = np.unique(-confidence, return_counts=True)
    kept = counts.cumsum()
    is_reached = right[np.argsort(-confidence)].cumsum()[kept - 1] >= precision * kept
    last = np.flatnonzero(is_reached)[-1:]
    return Threshold(float(-levels[last[0]]), float(kept[last[0]] / len(right))) if len(last) else None
