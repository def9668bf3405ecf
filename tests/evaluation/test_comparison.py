from string import ascii_lowercase
from types import SimpleNamespace

import numpy as np
import pytest

from pacflow.data.snapshot import Entry, Snapshot
from pacflow.evaluation.choice import choose
from pacflow.evaluation.comparison import compare, scored_sets
from pacflow.evaluation.summary import evaluation_metrics
from pacflow.evaluation.verdict import verdict

NONE = (np.empty(0, bool), np.empty(0, bool))


def snapshot(**roles):
    """Each letter is an image; a capital has no label."""
    entries = [
        Entry(role, letter.lower(), "x" if letter.islower() else None, letter)
        for role, letters in roles.items()
        for letter in letters
    ]
    return Snapshot(["x", "y"], entries)


def model(wrong=""):
    return SimpleNamespace(probabilities=lambda images: np.eye(2)[[int(image in wrong) for image in images]])


def test_images_are_named_by_what_training_saw_of_them():
    sets = scored_sets(snapshot(labeled="a", validation="bf", unlabeled="ABCD", test="abcefg"))
    assert {name: "".join(entry.image for entry in entries) for name, entries in sets.items()} == {
        "unlabeled": "abc",
        "unlabeled_without_overlap": "c",
        "held_out": "efg",
        "held_out_without_overlap": "eg",
        "validation": "bf",
    }


def test_accuracy_is_given_with_and_without_validation_images(monkeypatch):
    monkeypatch.setattr("pacflow.evaluation.comparison.FEWEST_MEASURED", 3)
    found = compare(snapshot(labeled="a", validation="b", unlabeled="bcde"), model("cd"), model("c"))
    metrics = evaluation_metrics(found)
    assert metrics["unlabeled/adapted_accuracy"] == 3 / 4
    assert metrics["accuracy"] == metrics["unlabeled_without_overlap/adapted_accuracy"] == 2 / 3
    assert metrics["baseline_accuracy"] == 1 / 3


@pytest.mark.parametrize("roles", [{}, {"test": "a"}, {"validation": "e"}, {"validation": "e", "test": "e"}])
def test_labels_that_training_saw_never_give_the_accuracy(roles):
    found = compare(snapshot(labeled="a", unlabeled="BCD", **roles), model(), model())
    assert "accuracy" not in evaluation_metrics(found)
    assert verdict(found).headline == "Accuracy was not measured"
    assert "--test" in verdict(found).evidence


def test_test_labels_do_not_choose_the_model():
    found = compare(
        snapshot(labeled="a", unlabeled="BCD", test=ascii_lowercase[4:]), model(), model(ascii_lowercase[4:])
    )
    assert verdict(found).headline == "Adaptation hurt: -100.0 points"
    assert found["choice"]["model"] == "adapted"
    assert verdict(found).warnings == ["Clearly worse than under the baseline: x fell from 100% to 0% of 22 images."]


def guesses(labels):
    return np.eye(4)[labels] * np.random.default_rng(0).uniform(0.5, 1, (len(labels), 1))


def test_collapse_is_caught_without_labels():
    labels = np.arange(200) % 4
    assert choose(guesses(labels), guesses(labels), NONE, NONE).model == "adapted"
    assert "collapsed" in choose(guesses(labels), guesses(labels.clip(max=2)), NONE, NONE).reason
    assert "overturned" in choose(guesses(labels), guesses((labels + 1) % 4), NONE, NONE).reason


def test_a_target_that_lacks_classes_is_no_collapse():
    truth = np.arange(200) % 2
    baseline = guesses(truth)
    baseline[:40] = np.where(np.eye(4)[2 + truth[:40]], 0.4, 0.2)  # unsure guesses at the absent classes
    assert choose(baseline, guesses(truth), NONE, NONE).model == "adapted"


def test_validation_decides_only_when_it_is_clear():
    same = guesses(np.arange(200) % 4)
    assert choose(same, same, NONE, (np.ones(30, bool), np.arange(30) >= 8)).model == "baseline"
    assert choose(same, same, NONE, (np.ones(30, bool), np.arange(30) >= 2)).model == "adapted"
