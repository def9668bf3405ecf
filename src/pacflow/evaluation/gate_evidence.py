"""What the gate decides by: a champion's and a challenger's predictions on the same images."""

import numpy as np

from pacflow.data.classes import class_key
from pacflow.data.packing import ensure_pixels
from pacflow.data.snapshot import Entry, Snapshot, sample_entries
from pacflow.evaluation.gate import Answers, Evidence
from pacflow.models.inference import Inference
from pacflow.store.path import StorePath

_UNLABELED_IMAGES = 3000


def readable(store: StorePath, model: Inference, entries: list[Entry], most: int | None = None) -> list[Entry]:
    """Distinct images in order of hash, less any that the model cannot see because its file has gone."""
    entries = sample_entries(entries, most)
    cached = model.cache.shards()
    uncached = {entry.image: entry.uri for entry in entries if entry.image not in cached}
    decoded = ensure_pixels(store, model.cache.spec.stored_size, uncached) if uncached else set()
    return [entry for entry in entries if entry.image in cached or entry.image in decoded]


def gather(
    store: StorePath, now: Snapshot, before: Snapshot | None, champion: Inference, challenger: Inference
) -> Evidence:
    """`before` is the champion's own snapshot."""
    spelling = {class_key(name): name for name in now.classes}
    old_names = [spelling.get(class_key(name), name) for name in champion.classes]
    earlier = before.of("labeled", "holdout") if before else []
    old_labels = {(entry.image, class_key(entry.label or "")) for entry in earlier}

    def answers(entries: list[Entry]) -> Answers:
        images = [entry.image for entry in entries]
        old, new = champion.probabilities(images), challenger.probabilities(images)
        return Answers(
            np.array(old_names)[old.argmax(axis=1)],
            np.array(challenger.classes)[new.argmax(axis=1)],
            old.max(axis=1),
            np.array([entry.label or "" for entry in entries], dtype=str),
            np.array([(entry.image, class_key(entry.label or "")) in old_labels for entry in entries], dtype=bool),
        )

    return Evidence(
        holdout=answers(readable(store, champion, now.of("holdout"))),
        labeled=answers(readable(store, champion, now.of("labeled"))),
        unlabeled=answers(readable(store, champion, now.without_answers().of("unlabeled"), _UNLABELED_IMAGES)),
        added_classes=sorted(set(now.classes) - set(old_names)),
        removed_classes=sorted(set(old_names) - set(now.classes)),
    )
