import numpy as np
import pytest

from pacflow.evaluation.feature_space import bhattacharyya, mean_over_pairs, nearest_class_accuracy, proxy_a_distance
from pacflow.evaluation.metrics import paired_gain, score
from pacflow.evaluation.report import least_separated


def test_scores_on_a_small_case():
    probabilities = np.array([[0.95, 0.05, 0], [0.95, 0.05, 0], [0.35, 0.65, 0], [0.35, 0.65, 0]])
    found = score(probabilities, np.array([0, 0, 0, 1]))
    assert (found.accuracy, found.balanced_accuracy) == pytest.approx((3 / 4, (2 / 3 + 1) / 2))
    assert found.per_class == [pytest.approx(2 / 3), 1, None]
    assert found.confusion == [[2, 1, 0], [0, 1, 0], [0, 0, 0]]
    assert found.calibration_error == pytest.approx((0.05 + 0.15) / 2)
    assert (found.accuracy_low, found.accuracy_high) == pytest.approx((0.3006, 0.9544), abs=1e-4)  # Wilson, 3 of 4


def test_paired_gain_counts_only_disagreements():
    found = paired_gain(np.array([False] * 5 + [True] * 5), np.array([True] * 9 + [False]))
    assert (found.gain, found.fixed, found.broken) == (0.4, 5, 1)
    assert found.p_value == pytest.approx(2 * 7 / 64)


def test_bhattacharyya_on_known_means():
    features = np.array([[-1.0, 0], [1, 0], [4, 1], [4, -1], [0, 2]])  # means (0, 0), (4, 0) and (0, 2)
    pairs = bhattacharyya(features, np.array([0, 0, 1, 1, 3]), classes=4)
    assert (pairs[0, 1], pairs[0, 3], pairs[3, 1]) == (16 / 8, 4 / 8, 20 / 8)
    assert np.isnan(pairs[2]).all()
    assert mean_over_pairs(pairs) == pytest.approx((16 + 4 + 20) / 8 / 3)


def test_bhattacharyya_is_the_overlap_of_unit_gaussians():
    line = np.linspace(-12, 12, 10_001)
    first, second = (np.exp(-((line - mean) ** 2) / 2) / np.sqrt(2 * np.pi) for mean in (0, 3))
    by_definition = -np.log(np.trapezoid(np.sqrt(first * second), line))
    assert bhattacharyya(np.array([[0.0], [3.0]]), np.array([0, 1]), 2)[0, 1] == pytest.approx(by_definition)


def test_the_least_separated_pairs_are_named():
    pairs = [[None, 3.0, 1.0], [3.0, None, None], [1.0, None, None]]
    assert least_separated(pairs, ["a", "b", "c"]) == [(1.0, "a", "c"), (3.0, "a", "b")]


def test_proxy_a_distance_runs_from_alike_to_distinct_whatever_the_sizes():
    source, target = np.split(np.random.default_rng(0).normal(size=(2400, 4)), [400])
    assert proxy_a_distance(source, target, 0) < 0.3
    assert proxy_a_distance(source, target + 10, 0) == 2
    assert proxy_a_distance(source[:0], target, 0) is None


def test_nearest_class_uses_the_mean_distance_not_the_distance_to_the_mean():
    examples, labels = np.array([[-5.0], [5], [2], [2]]), np.array([0, 0, 1, 1])
    assert nearest_class_accuracy(examples, labels, np.array([[0.0], [-6]]), np.array([1, 0])) == 1
