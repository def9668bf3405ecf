"""What the gate decides by: a champion's and a challenger's predictions on the same images."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
import torch

from pacflow.data.classes import class_key, spellings
from pacflow.data.packing import ensure_pixels
from pacflow.data.shards import Decoding
from pacflow.data.snapshot import Entry, Snapshot, sample_entries
from pacflow.evaluation.comparison import clean_sets
from pacflow.evaluation.gate import Answers, CrossCheck, Evidence
from pacflow.evaluation.ridge import centred, left_out_scores, scores_for
from pacflow.models.inference import Inference
from pacflow.store.path import StorePath

_UNLABELED_IMAGES = 3000
_MOST_CHECKED = 2000
_SHOWN = {"source": 500}  # at most, since a new champion has seldom seen them
_ABOVE_CHANCE, _BELOW_CHANCE = 0.3, 0.5


def readable(store: StorePath, model: Inference, entries: list[Entry], most: int | None = None) -> list[Entry]:
    """Distinct images in order of hash, less any that the model cannot see because its file has gone."""
    entries = sample_entries(entries, most)
    cached = model.cache.shards()
    uncached = [entry for entry in entries if entry.image not in cached]
    decoded = ensure_pixels(store, Decoding.of(model.cache.spec), uncached) if uncached else set()
    return [entry for entry in entries if entry.image in cached or entry.image in decoded]


@dataclass
class Rivals:
    store: StorePath
    now: Snapshot
    before: Snapshot | None  # the champion's own
    champion: Inference
    challenger: Inference

    def evidence(self) -> Evidence:
        holdout, labeled = (readable(self.store, self.champion, self.now.of(role)) for role in ("holdout", "labeled"))
        unlabeled = readable(self.store, self.champion, self.now.without_answers().of("unlabeled"), _UNLABELED_IMAGES)
        both, learnt = sample_entries(holdout + labeled, _MOST_CHECKED), {image for image, _ in self._old_labels}
        answers = self._answers(labeled)
        return Evidence(
            holdout=self._answers(holdout),
            labeled=answers,
            unlabeled=self._answers(unlabeled),
            added_classes=sorted(set(self.now.classes) - set(self._old_names)),
            removed_classes=sorted(set(self._old_names) - set(self.now.classes)),
            cross_check=cross_check(self.champion.features([entry.image for entry in both]), self._answers(both)),
            corrected=sum(entry.image in learnt for entry in compress(labeled, ~answers.is_old)),
        )

    def on_scored_images(self) -> dict[str, Any]:
        """For the report. This reads test labels, so no decision may rest on it."""
        scored = [entry for entries in clean_sets(self.now).values() for entry in entries] + self.now.of("holdout")
        sets = {"scored": scored, **{role: self.now.of(role) for role in ("labeled", "source", "unlabeled")}}
        found = {
            name: self._answers(readable(self.store, self.champion, entries, _SHOWN.get(name, _UNLABELED_IMAGES)))
            for name, entries in sets.items()
        }
        unlabeled = found.pop("unlabeled")
        return {
            "worse_classes": found["scored"].worse_classes(),
            "changed_share": float((unlabeled.champion != unlabeled.challenger).mean()) if len(unlabeled) else 0.0,
            "sets": {name: _tally(answers) for name, answers in found.items() if len(answers)},
        }

    @cached_property
    def _old_names(self) -> list[str]:
        spelling = spellings(self.now.classes)
        return [spelling.get(class_key(name), name) for name in self.champion.classes]

    @cached_property
    def _old_labels(self) -> set[tuple[str, str]]:
        earlier = self.before.of("labeled", "holdout") if self.before else []
        return {(entry.image, class_key(entry.label or "")) for entry in earlier}

    def _answers(self, entries: list[Entry]) -> Answers:
        images = [entry.image for entry in entries]
        old, new = self.champion.probabilities(images), self.challenger.probabilities(images)
        return Answers(
            np.array(self._old_names)[old.argmax(axis=1)],
            np.array(self.challenger.classes)[new.argmax(axis=1)],
            old.max(axis=1),
            np.array([entry.label or "" for entry in entries], dtype=str),
            np.array(
                [(entry.image, class_key(entry.label or "")) in self._old_labels for entry in entries], dtype=bool
            ),
        )


def _tally(answers: Answers) -> dict[str, int]:
    right = {side: int((getattr(answers, side) == answers.labels).sum()) for side in ("champion", "challenger")}
    return {"images": len(answers), **right, **dict(zip(("fixed", "broken"), answers.changes(), strict=True))}


def cross_check(features: np.ndarray, answers: Answers) -> CrossCheck:
    """The champion's features know nothing of the new labels, so this needs no replica and suits any recipe."""
    is_old, (names, numbers) = answers.is_old, np.unique(answers.labels, return_inverse=True)
    if len(set(numbers[~is_old])) < 2:
        return CrossCheck()
    points, targets = torch.from_numpy(features), centred(torch.from_numpy(numbers))
    guesses = names[left_out_scores(points, targets, points).argmax(dim=1).numpy()]
    fixed, broken = replace(answers, challenger=guesses)[~is_old].changes()
    # Labels that are wrong in one and the same way bear each other out. Only the earlier ones can tell.
    # Those of a new camera say nothing about the earlier ones, but neither do they outvote them.
    if (comparable := is_old & np.isin(numbers, numbers[~is_old])).any():
        from_new = names[scores_for(points[comparable], points[~is_old], targets[~is_old]).argmax(dim=1).numpy()]
        best = max((found == answers.labels[comparable]).mean() for found in (from_new, guesses[comparable]))
        chance = 1 / len(set(numbers[~is_old]))
        return CrossCheck(fixed, broken, bool(best < chance + _ABOVE_CHANCE * (1 - chance)))
    right = (answers.champion == answers.labels)[~is_old]
    return CrossCheck(fixed, broken, bool(right.mean() < _BELOW_CHANCE / len(names)))
