import numpy as np

from pacflow.data.folds import left_out
from pacflow.data.snapshot import Entry, Snapshot
from pacflow.evaluation.estimate import Maturity, estimate, least_stable
from pacflow.evaluation.ranking import rank

GUESSES = np.arange(400) % 4


def replica(disagreeing):
    return np.where(np.arange(400) < disagreeing, (GUESSES + 1) % 4, GUESSES)[None]


def checks(count, wrong):
    return np.array([(k % 4, (k + (k < wrong)) % 4) for k in range(count)], dtype=int).reshape(-1, 2)


def test_disagreement_and_wrong_guesses_each_lower_the_estimate():
    steady, shaky = (estimate(GUESSES, replica(count), checks(12, 0), 4, 3) for count in (4, 120))
    mistaken = estimate(GUESSES, replica(4), checks(12, 8), 4, 3)
    assert steady.low > max(shaky.accuracy, mistaken.accuracy)
    assert (mistaken.agreement, mistaken.checked, mistaken.right) == (0.99, 12, 4)


def test_many_labels_outweigh_the_agreement_and_narrow_the_range():
    few, many = (estimate(GUESSES, replica(0), checks(count, count // 2), 4, 3) for count in (8, 800))
    assert many.low < 0.52 < few.accuracy
    assert many.high - many.low < (few.high - few.low) / 2


def test_a_label_counts_by_how_common_its_class_is():
    guesses = (np.arange(400) < 20).astype(int)
    common_wrong, rare_wrong = (estimate(guesses, guesses[None], np.array([(0, k), (1, k)] * 5), 2, 5) for k in (1, 0))
    assert common_wrong.accuracy + 0.05 < rare_wrong.accuracy


def test_a_model_that_always_says_the_same_earns_nothing_by_its_steadiness():
    same = np.zeros(400, dtype=int)
    assert estimate(same, same[None], np.array([(k % 4, 0) for k in range(12)]), 4, 3).high < 0.6


def test_between_two_classes_a_networks_agreement_counts_for_less():
    guesses, pairs = GUESSES % 2, np.array([(0, 0), (1, 1)])
    frozen, network = (estimate(guesses, replica(60) % 2, pairs, 2, 3, maturity) for maturity in (None, Maturity(1, 1)))
    assert network.accuracy < frozen.accuracy - 0.1


def test_the_least_stable_classes_are_those_in_the_disagreements():
    assert least_stable(np.array([0, 1, 1, 2, 3]), np.array([[0, 2, 3, 2, 3]]), 4) == [1, 2, 3]


def ranked(checked=9, **accuracies):
    rest = {"high": 1, "agreement": 1, "checked": checked, "right": 0}
    return rank(
        {name: {"estimate": {"accuracy": value, "low": value - 0.1, **rest}} for name, value in accuracies.items()}, 4
    )


def test_the_baseline_needs_a_clear_lead():
    assert ranked(baseline=0.72, adapted=0.7, network=0.6)["best"] == "adapted"
    assert ranked(baseline=0.7, adapted=0.7, network=0.71)["best"] == "adapted"
    assert ranked(baseline=0.85, adapted=0.7, network=0.6)["best"] == "baseline"


def test_with_no_label_to_check_it_self_training_is_worth_no_more_than_its_start():
    assert [ranked(count, baseline=0.5, adapted=0.9, network=0.7)["best"] for count in (9, 0)] == ["adapted", "network"]


def test_further_steps_go_to_a_network_that_can_win():
    shares = [ranked(baseline=0.7, adapted=0.8, network=value)["further_shares"] for value in (0.5, 0.78, 0.95)]
    assert shares == [{}, {"network": 1, "replica": 1}, {"network": 2}]


def test_folds_share_out_each_class_but_never_its_only_example():
    entries = [Entry("labeled", f"{name}{k}", name, "") for name in "ab" for k in range(3)]
    data = Snapshot(list("abc"), [*entries, Entry("labeled", "c0", "c", "")])
    assert [left_out(data, k, 3) for k in range(3)] == [["a0", "b0"], ["a1", "b1"], ["a2", "b2"]]
    hidden = data.without_labels({"a0"})
    assert (hidden.of("unlabeled"), len(hidden.of("labeled"))) == ([Entry("unlabeled", "a0", None, "")], 6)
