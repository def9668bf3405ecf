"""Whether to register the adapted model or the baseline. Adaptation can hurt, and test labels have no say here."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from pacflow.evaluation.agreement import COLLAPSED, FEWEST_IMAGES, LEAST_AGREEMENT, agreement, surer_half
from pacflow.evaluation.metrics import paired_gain

_MOST_CLASSES_LOST = 0.15
_SIGNIFICANCE = 0.05

Right = tuple[np.ndarray, np.ndarray]  # which images the baseline, and the adapted model, got right


@dataclass
class Choice:
    model: Literal["adapted", "baseline"]
    reason: str


def choose(
    baseline: np.ndarray, adapted: np.ndarray, labeled: Right, validation: Right, ranked: Choice | None = None
) -> Choice:
    """`baseline` and `adapted` are probabilities for the unlabelled images. `ranked` goes by estimated accuracy."""
    for name, right in ("validation", validation), ("labelled", labeled):
        if len(right[0]) and (gain := paired_gain(*right)).p_value < _SIGNIFICANCE:
            counts = f"it fixed {gain.fixed} and broke {gain.broken} of the {name} images"
            if gain.gain < 0:
                return Choice("baseline", f"Adaptation hurt: {counts}.")
            if name == "validation":
                return Choice("adapted", f"Adaptation helped: {counts}.")

    before, after, confidence = baseline.argmax(axis=1), adapted.argmax(axis=1), baseline.max(axis=1)
    counts_before = np.bincount(before[surer_half(confidence)], minlength=baseline.shape[1])
    present = counts_before >= FEWEST_IMAGES
    lost = present & (np.bincount(after, minlength=baseline.shape[1]) < COLLAPSED * counts_before)
    if lost.sum() > _MOST_CLASSES_LOST * present.sum():
        return Choice("baseline", f"Adaptation collapsed: it all but stopped predicting {lost.sum()} of the classes.")
    if ranked:  # a poor baseline's surest predictions are there to be overturned
        return ranked
    kept = agreement(before, after, confidence)
    if kept < LEAST_AGREEMENT and counts_before.sum() >= FEWEST_IMAGES:
        return Choice("baseline", f"Adaptation overturned {1 - kept:.0%} of the baseline's surest predictions.")
    return Choice("adapted", f"It keeps {kept:.0%} of the baseline's surest predictions.")
