from dataclasses import replace

import numpy as np
import pytest

from pacflow.config.settings import GateSettings
from pacflow.evaluation.calibration import temperature_factor, with_temperature
from pacflow.evaluation.drift import compare_features
from pacflow.evaluation.gate import PROMOTIONS, Answers, CrossCheck, Evidence, decide
from pacflow.evaluation.gate_evidence import cross_check

CLASSES = np.array(list("abcde"))


def answers(champion, challenger, labels=None, old=True):
    names = [
        CLASSES[np.array(values, int) % 5] for values in (champion, challenger, champion if labels is None else labels)
    ]
    return Answers(*names[:2], np.linspace(0.5, 1, len(champion)), names[2], np.full(len(champion), old))


NOTHING = answers([], [])
TRUTH = np.arange(200) % 5
CALM = Evidence(NOTHING, answers(TRUTH[:15], TRUTH[:15]), answers(TRUTH, TRUTH))
CORRECTS = replace(CALM, labeled=answers(TRUTH[:15] + (np.arange(15) < 3), TRUTH[:15], TRUTH[:15], old=False))


def on_holdout(champion_right, challenger_right, old=True):
    truth = np.arange(len(champion_right))
    return replace(CALM, holdout=answers(truth + ~champion_right, truth + ~challenger_right, truth, old))


def outcome(evidence, **settings):
    return decide(evidence, GateSettings(**settings)).outcome


def rival(draws, right, accuracy, gain):
    """It disagrees with a model of this true accuracy on 15% of all images."""
    flips = np.where(right, (0.15 - gain) / 2 / accuracy, (0.15 + gain) / 2 / (1 - accuracy))
    return right ^ (draws.random(len(right)) < flips)


@pytest.mark.parametrize(("gain", "images", "least", "most"), [(0, 100, 0, 0.1), (0, 500, 0, 0.1), (0.05, 500, 0.8, 1)])
def test_how_often_a_challenger_is_promoted(gain, images, least, most):
    draws, promoted = np.random.default_rng(0), []
    for _ in range(500):
        right = draws.random(images) < 0.8
        promoted.append(outcome(on_holdout(right, rival(draws, right, 0.8, gain))) in PROMOTIONS)
    print(f"promoted {np.mean(promoted):.1%}")
    assert least <= np.mean(promoted) <= most


@pytest.mark.parametrize("gains", [(-0.05, -0.02, 0, 0.02), (-0.03, -0.015, 0)])
def test_thirty_nights_on_one_holdout_seldom_end_worse(gains):
    draws, losses = np.random.default_rng(0), []
    for _ in range(100):
        accuracy, right = 0.7, draws.random(500) < 0.7
        for gain in draws.choice(gains, 30):
            if outcome(on_holdout(right, challenger := rival(draws, right, accuracy, gain))) in PROMOTIONS:
                accuracy, right = accuracy + gain, challenger
        losses.append(accuracy < 0.69)
    print(f"ended worse {np.mean(losses):.1%}")
    assert np.mean(losses) <= 0.05


def test_without_a_holdout_label_free_checks_decide():
    decision = decide(CALM, GateSettings())
    assert decision.outcome == "waiting"
    assert "100 more holdout labels" in decision.reason
    assert outcome(CALM, unverified="promote") == "unverified"
    assert (outcome(CORRECTS), outcome(CORRECTS, unverified="wait")) == ("favoured", "waiting")
    harms = {
        "collapsed": {"unlabeled": answers(TRUTH, TRUTH.clip(max=3))},
        "overturns": {"unlabeled": answers(TRUTH, TRUTH + np.arange(200) % 2)},
        "earlier labelled images wrong": {"labeled": answers(TRUTH[:15], TRUTH[:15] + (TRUTH[:15] == 0))},
        "contradict": {"labeled": answers(TRUTH[:15], TRUTH[:15] + 1, TRUTH[:15] + 1, old=False)},
    }
    for reason, harm in harms.items():
        decision = decide(replace(CALM, **harm), GateSettings())
        assert (decision.outcome, reason in decision.reason) == ("rejected", True)


def test_a_small_holdout_can_verify_or_veto():
    right = np.arange(20) >= 8
    assert outcome(on_holdout(right, right)) == "waiting"
    assert outcome(on_holdout(right, np.ones(20, bool))) == "verified"
    assert outcome(on_holdout(right, np.arange(20) >= 10)) == "rejected"


def test_wrong_labels_in_the_holdout_do_not_verify_the_model_that_learnt_them():
    poisoned = on_holdout(np.zeros(40, bool), np.ones(40, bool), old=False)
    assert outcome(poisoned) == "rejected"
    one_class = on_holdout(np.arange(200) % 5 > 0, np.ones(200, bool), old=False)
    assert outcome(replace(one_class, unlabeled=answers(TRUTH, TRUTH.clip(max=3)))) == "waiting"


def test_a_gain_that_costs_a_class_is_rejected():
    first_class = np.arange(500) % 5 == 0
    decision = decide(on_holdout(first_class, ~first_class), GateSettings())
    assert (decision.outcome, decision.reason[:21]) == ("rejected", "The class a collapsed")


def test_a_changed_class_list():
    known = np.arange(500) % 5 < 4
    decision = decide(replace(on_holdout(known, np.ones(500, bool)), added_classes=["e"]), GateSettings())
    assert (decision.outcome, "On a holdout of 400 it fixed 0" in decision.reason) == ("waiting", True)
    taught = replace(CALM, labeled=answers([0, 1, 2], [4, 4, 4], [4, 4, 4], old=False), added_classes=["e"])
    assert outcome(taught) == "favoured"
    assert outcome(replace(CALM, removed_classes=["z"])) == "waiting"


def test_drift_is_one_without_a_shift_and_more_with_one():
    seen, same, other = np.random.default_rng(0).normal(size=(3, 500, 16)) + 2 * np.eye(16)[[0, 0, 1], None]
    assert compare_features(seen, same) == pytest.approx({"distance_ratio": 1, "far_share": 0.05}, abs=0.04)
    assert compare_features(seen, other)["far_share"] > 0.1


def test_a_clearly_higher_estimate_may_overturn_the_champion():
    upheaval = replace(CALM, unlabeled=answers(TRUTH, TRUTH + 1))
    assert [outcome(replace(upheaval, estimated_low=low)) for low in (0.4, 0.8)] == ["rejected", "favoured"]
    assert [outcome(replace(CALM, estimated_low=0.8, estimated_high=high)) for high in (0.9, 0.7)] == [
        "waiting",
        "favoured",
    ]
    poisoned = replace(upheaval, labeled=answers(TRUTH[:15], TRUTH[:15] + 1, TRUTH[:15] + 1, old=False))
    assert outcome(replace(poisoned, estimated_low=0.8, cross_check=CrossCheck(conflicts=True))) == "rejected"
    assert (
        outcome(replace(poisoned, estimated_low=0.8)) == "favoured"
    )  # a champion that has had no target label is just poor


@pytest.mark.parametrize(("shift", "expected"), [(0, "favoured"), (1, "rejected")])
def test_labels_that_overturn_a_poor_champion_count_only_if_they_agree_with_the_earlier_ones(shift, expected):
    draws, is_old = np.random.default_rng(0), np.arange(60) < 10
    features = (4 * np.eye(5)[TRUTH[:60]] + draws.normal(size=(60, 5))).astype(np.float32)
    labels = TRUTH[:60] + shift * ~is_old
    labeled = answers(np.where(is_old, labels, draws.integers(5, size=60)), labels, labels, is_old)
    unlabeled = answers(draws.integers(5, size=200), TRUTH + shift)
    assert outcome(Evidence(NOTHING, labeled, unlabeled, cross_check=cross_check(features, labeled))) == expected


def test_softening_brings_confidence_down_to_the_estimate_and_changes_no_class():
    adapted = with_temperature(np.random.default_rng(0).dirichlet([1] * 4, 1000), 0.1)
    after = with_temperature(adapted, temperature_factor(adapted, 0.8))
    assert after.max(axis=1).mean() == pytest.approx(0.8, abs=0.01)
    assert (after.argmax(axis=1) == adapted.argmax(axis=1)).all()
    assert with_temperature(adapted, temperature_factor(adapted, 1)).max(axis=1).mean() == pytest.approx(0.97, abs=0.01)
