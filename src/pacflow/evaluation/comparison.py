"""The baseline against the adapted model, on the same images."""

from dataclasses import asdict
from typing import Any

import numpy as np

from pacflow.data.snapshot import Entry, Role, Snapshot, sample_entries
from pacflow.evaluation.agreement import agreement
from pacflow.evaluation.calibration import temperature_factor, with_temperature
from pacflow.evaluation.choice import Choice, choose
from pacflow.evaluation.metrics import paired_gain, score
from pacflow.evaluation.summary import CANDIDATE_TITLES, FEWEST_MEASURED
from pacflow.evaluation.worse_classes import worse_classes
from pacflow.models.inference import Inference

_LEAST_CERTAIN = 24
_COMPARED, _KEPT_BY_A_LATER_STAGE = 2000, 0.95
# The most trustworthy first. Validation images chose the stopping point, so they never give the headline.
_HEADLINE_ORDER = ("held_out_without_overlap", "held_out", "unlabeled_without_overlap", "unlabeled")


def scored_sets(snapshot: Snapshot) -> dict[str, list[Entry]]:
    """The images that have a known answer, by what training saw of them."""
    trained, validation = set(snapshot.images("source", "labeled")), set(snapshot.images("validation"))
    tests = {entry.image: entry for entry in snapshot.of("test")}
    trained_on = trained | set(snapshot.images("unlabeled"))
    unlabeled = [entry if entry.label else tests.get(entry.image, entry) for entry in snapshot.of("unlabeled")]
    sets = {
        "held_out": [entry for entry in snapshot.of("test") if entry.image not in trained_on],
        "unlabeled": [entry for entry in unlabeled if entry.label],
    }
    labels_seen = trained | validation
    for name, entries in list(sets.items()):
        clean = [entry for entry in entries if entry.image not in labels_seen]
        if len(clean) < len(entries):
            sets[f"{name}_without_overlap"] = clean
    sets["validation"] = snapshot.of("validation")
    return sets


def clean_sets(snapshot: Snapshot) -> dict[str, list[Entry]]:
    """Those whose labels had no part in training."""
    sets = scored_sets(snapshot)
    return {name: sets[name] for name in _HEADLINE_ORDER if name in sets and f"{name}_without_overlap" not in sets}


def setback(snapshot: Snapshot, before: Inference, after: Inference) -> str | None:
    """Why a later stage of training should not replace the one that it started from, if it should not."""
    roles: dict[Role, str] = {"validation": "validation", "labeled": "labelled"}
    for role, kind in roles.items():
        if entries := snapshot.of(role):
            guesses = (model.probabilities(snapshot.images(role)).argmax(axis=1) for model in (before, after))
            found = paired_gain(*(each == snapshot.numbers(entries) for each in guesses))
            if found.gain < 0:
                return f"it fixed {found.fixed} and broke {found.broken} of the {kind} images."
            if found.gain > 0 and found.p_value < 0.05 and role == "validation":
                return None
    images = [entry.image for entry in sample_entries(snapshot.of("unlabeled"), _COMPARED)]
    old, new = before.probabilities(images), after.probabilities(images)
    if (kept := agreement(old.argmax(axis=1), new.argmax(axis=1), old.max(axis=1))) < _KEPT_BY_A_LATER_STAGE:
        return f"it overturned {1 - kept:.0%} of the adapter's surest predictions."
    return None


def _ranked(weighed: dict[str, Any]) -> Choice:
    estimates = ", ".join(
        f"{CANDIDATE_TITLES[name].lower()} {found['estimate']['accuracy']:.0%}"
        for name, found in weighed["candidates"].items()
    )
    return Choice("baseline" if weighed["best"] == "baseline" else "adapted", f"Estimated accuracy: {estimates}.")


def compare(
    snapshot: Snapshot,
    baseline: Inference,
    adapted: Inference,
    weighed: dict[str, Any] | None = None,
    is_kept: bool = False,
) -> dict[str, Any]:
    """`weighed` is what the choose step found, in a run that has one. A kept architecture has no rival."""
    images = list(dict.fromkeys(snapshot.images("labeled", "unlabeled", "validation", "test")))
    row = {image: index for index, image in enumerate(images)}
    everything = {"baseline": baseline.probabilities(images), "adapted": adapted.probabilities(images)}

    def probabilities(entries: list[Entry]) -> tuple[np.ndarray, np.ndarray]:
        rows = [row[entry.image] for entry in entries]
        return everything["baseline"][rows], everything["adapted"][rows]

    def right(entries: list[Entry]) -> tuple[np.ndarray, np.ndarray]:
        before, after = (values.argmax(axis=1) == snapshot.numbers(entries) for values in probabilities(entries))
        return before, after

    factor = 1.0
    if weighed:
        expected = weighed["candidates"][weighed["best_adapted"]]["estimate"]["accuracy"]
        factor = temperature_factor(probabilities(snapshot.of("unlabeled"))[1], expected)
        everything["adapted"] = with_temperature(everything["adapted"], factor)
    sets, scores = scored_sets(snapshot), {}
    for name, entries in sets.items():
        if entries:
            before, after = (score(values, np.array(snapshot.numbers(entries))) for values in probabilities(entries))
            gain = paired_gain(*right(entries))
            scores[name] = {"baseline": asdict(before), "adapted": asdict(after), **asdict(gain)}
    clean = clean_sets(snapshot)
    headline = next((name for name, entries in clean.items() if len(entries) >= FEWEST_MEASURED), None)

    unlabeled = snapshot.of("unlabeled")
    guesses = dict(zip(everything, probabilities(unlabeled), strict=True))
    known = right(snapshot.of("labeled")), right(snapshot.of("validation"))
    choice = choose(guesses["baseline"], guesses["adapted"], *known, _ranked(weighed) if weighed else None)
    if weighed and is_kept:
        choice = Choice("adapted", f"Your architecture is kept. {_ranked(weighed).reason}")
    candidate = weighed["best_adapted"] if weighed and choice.model == "adapted" else choice.model
    chosen = guesses[choice.model]
    predicted = {model: values.argmax(axis=1) for model, values in guesses.items()}
    names, scored = np.array(snapshot.classes), [entry for entries in clean.values() for entry in entries]
    answers = names[snapshot.numbers(scored)], *(names[values.argmax(axis=1)] for values in probabilities(scored))
    return {
        "scored_images": max(map(len, clean.values()), default=0),
        "worse_classes": worse_classes(*answers) if choice.model == "adapted" else [],
        "classes": snapshot.classes,
        "sets": scores,
        "headline": headline,
        "choice": asdict(choice),
        "candidate": candidate,
        "candidates": weighed["candidates"] if weighed else {},
        "temperature_factor": factor if choice.model == "adapted" else 1.0,
        "changed_share": float((predicted["baseline"] != predicted["adapted"]).mean()),
        "predicted_counts": {
            model: np.bincount(labels, minlength=len(snapshot.classes)).tolist() for model, labels in predicted.items()
        },
        "least_certain": [
            {
                "image": unlabeled[index].image,
                "uri": unlabeled[index].uri,
                "guesses": [(snapshot.classes[k], float(chosen[index, k])) for k in np.argsort(-chosen[index])[:2]],
            }
            for index in np.argsort(chosen.max(axis=1))[:_LEAST_CERTAIN]
        ],
    }
