"""The paper's feature-space analysis, for each stage of a run, on the same images."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from sklearn.preprocessing import normalize

from pacflow.data.snapshot import Snapshot, sample_entries
from pacflow.evaluation.feature_space import (
    bhattacharyya,
    flat_map,
    mean_over_pairs,
    nearest_class_accuracy,
    proxy_a_distance,
)

Embed = Callable[[Sequence[str]], np.ndarray]
_TARGET_IMAGES, _TARGET_PER_CLASS = 1500, 30
_SOURCE_IMAGES, _SOURCE_PER_CLASS = 500, 10
_MAP_TARGET, _MAP_SOURCE = 450, 150


def analyze(
    snapshot: Snapshot, stages: dict[str, Embed], probabilities: Embed, seed: int, maps: bool = True
) -> dict[str, Any]:
    """Where most unlabelled images have no known class, the one that `probabilities` predicts stands in."""
    classes = len(snapshot.classes)
    others = snapshot.of("unlabeled", "validation", "test")
    known = [entry for entry in others if entry.label]
    predicted = len(known) < min(len(others) / 2, _TARGET_PER_CLASS * classes)
    target = sample_entries(others if predicted else known, max(_TARGET_IMAGES, _TARGET_PER_CLASS * classes))
    source = sample_entries(snapshot.of("source"), max(_SOURCE_IMAGES, _SOURCE_PER_CLASS * classes))
    labeled = sample_entries(snapshot.of("labeled"), max(_SOURCE_IMAGES, _SOURCE_PER_CLASS * classes))
    entries = source + labeled + target
    images, labels = [entry.image for entry in entries], np.array(snapshot.numbers(entries))
    is_source, is_labeled, is_target = np.split(np.arange(len(entries)), [len(source), len(source) + len(labeled)])
    if predicted:
        labels[is_target] = probabilities([entry.image for entry in target]).argmax(axis=1)
    on_map = np.concatenate([is_source[:_MAP_SOURCE], is_target[:_MAP_TARGET]])

    results = {}
    for stage, embed in stages.items():
        raw = embed(images)
        unit = normalize(raw)
        pairs = bhattacharyya(unit[len(source) :], labels[len(source) :], classes)
        results[stage] = {
            "bhattacharyya": mean_over_pairs(pairs),
            "bhattacharyya_raw": mean_over_pairs(bhattacharyya(raw[len(source) :], labels[len(source) :], classes)),
            "proxy_a_distance": proxy_a_distance(unit[is_source], unit[is_target], seed),
            **{
                f"nearest_{name}_accuracy": nearest_class_accuracy(
                    unit[examples], labels[examples], unit[is_target], labels[is_target]
                )
                for name, examples in (("source", is_source), ("labeled", is_labeled))
            },
            "pairs": [[None if np.isnan(value) else round(value, 6) for value in row] for row in pairs.tolist()],
        }
        if maps and stage != "pretrained":
            results[stage]["map"] = flat_map(unit[on_map], seed).round(2).tolist()
    return {
        "classes": snapshot.classes,
        "predicted_classes": predicted,
        "target_images": len(labeled) + len(target),
        "map_labels": labels[on_map].tolist(),
        "map_source_images": len(is_source[:_MAP_SOURCE]),
        "stages": results,
    }
