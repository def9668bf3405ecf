import numpy as np
import pytest

from pacflow.evaluation.audit import class_scores, suspicion


@pytest.mark.parametrize("most_compared", [16_384, 70])
def test_swapped_labels_are_the_first_suspects(monkeypatch, most_compared):
    monkeypatch.setattr("pacflow.methods.neighbours.MOST_COMPARED", most_compared)
    draws, truth = np.random.default_rng(0), np.arange(4).repeat(50)
    features = (np.eye(4, 16)[truth] + 0.15 * draws.normal(size=(200, 16))).astype(np.float32)
    labels, swapped = truth.copy(), np.arange(5, 200, 20)
    labels[swapped] = (labels[swapped] + 1) % 4
    margins, guesses = suspicion(class_scores(features, labels, 4), labels)
    assert np.flatnonzero(margins > 0).tolist() == swapped.tolist()
    assert guesses[swapped].tolist() == truth[swapped].tolist()
