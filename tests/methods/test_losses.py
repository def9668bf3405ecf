"""Each loss against a value worked out with scalars. The networks are identities, so the inputs are the logits."""

from math import log

import numpy as np
import pytest
import torch
from samples import settings_for
from torch import nn

from pacflow.methods import METHODS, PRETEXTS
from pacflow.methods.alignment import align, estimate_prior
from pacflow.methods.consistency import consistency_loss
from pacflow.methods.objective import StreamBatch
from pacflow.methods.smoothing import SmoothedLabels, neighbour_graph
from pacflow.standalone.classifier import Head

SETTINGS = settings_for({"data.source": "s", "data.target": "t"})


def drawn(*views, labels=()):
    logits = [torch.tensor(view).log().requires_grad_() for view in views]
    return StreamBatch(logits, torch.tensor(labels), torch.arange(len(views[0])), len(views[0]))


def terms(objective, batch):
    head = Head(2, 0, 2, 1.0)
    head.forward = lambda logits: logits
    return dict(objective(nn.Identity(), head, SETTINGS).losses(batch))


def labeled():
    return {"source": drawn([[0.5, 0.5], [0.2, 0.8]], labels=[0, 1]), "labeled": drawn([[0.9, 0.1]], labels=[1])}


def test_the_baseline_averages_over_both_domains_together():
    assert terms(METHODS["s+t"], labeled())["loss_labeled"].item() == pytest.approx(-log(0.5 * 0.8 * 0.1) / 3)


def test_pac_sums_both_domains_and_soft_consistency_over_the_whole_batch():
    unlabeled = drawn([[0.95, 0.05], [0.85, 0.15], [0.02, 0.98]], [[0.6, 0.4], [0.1, 0.9], [0.3, 0.7]])
    found = terms(METHODS["pac"], {**labeled(), "unlabeled": unlabeled})
    assert {name: value.item() for name, value in found.items()} == pytest.approx(
        {
            "loss_source": -log(0.5 * 0.8) / 2,
            "loss_labeled": -log(0.1),
            "pseudo_label_rate": 2 / 3,
            "loss_consistency": -(0.95 * log(0.6) + 0.05 * log(0.4) + 0.02 * log(0.3) + 0.98 * log(0.7)) / 3,
        }
    )
    found["loss_consistency"].backward()
    weak, strong = unlabeled.views
    assert weak.grad is None
    assert strong.grad.numpy() == pytest.approx(np.array([[-0.35, 0.35], [0, 0], [0.28, -0.28]]) / 3, abs=1e-6)


def test_the_threshold_must_be_exceeded():
    assert consistency_loss(torch.tensor([[0.75, 0.25]]), torch.zeros(1, 2), 0.75) == 0


def test_rotation_labels_each_turn_in_order():
    turns = [[0.7, 0.1, 0.1, 0.1], [0.2, 0.4, 0.2, 0.2], [0.5, 0.2, 0.1, 0.2], [0.1, 0.1, 0.2, 0.6]]
    found = terms(PRETEXTS["rotation"], {"source": drawn([turns, turns]), "target": drawn([[[0.25] * 4] * 4])})
    assert found["loss_source"].item() == pytest.approx(-log(0.7 * 0.4 * 0.1 * 0.6) / 4 / 2)
    assert found["loss_target"].item() == pytest.approx(log(4) / 2)
    assert found["accuracy_source"] == 0.75


def test_the_head_normalises_features_but_not_weights():
    head = Head(2, 0, 2, temperature=0.05)
    head.output.weight.data = torch.tensor([[2.0, 0.0], [1.0, 1.0]])
    assert head(torch.tensor([[3.0, 4.0]]))[0].tolist() == pytest.approx([1.2 / 0.05, 1.4 / 0.05])


def test_the_graph_joins_nearest_neighbours_by_cubed_cosine():
    graph = neighbour_graph(torch.tensor([[1.0, 0.0], [0.8, 0.6], [0.0, 1.0]]), 1).toarray()
    near, far = 2 * 0.8**3, 0.6**3  # the first two choose each other, and the third chooses the second
    a, b = near / (near * (near + far)) ** 0.5, far / (far * (near + far)) ** 0.5
    assert graph == pytest.approx(np.array([[0, a, 0], [a, 0, b], [0, b, 0]]))


@pytest.mark.parametrize("graph_images", [16_384, 20])
def test_smoothing_corrects_an_image_that_disagrees_with_its_cluster(monkeypatch, graph_images):
    monkeypatch.setattr("pacflow.methods.neighbours.MOST_COMPARED", graph_images)
    labels = torch.arange(2).repeat_interleave(30)
    features = torch.eye(2)[labels] + 0.05 * torch.randn(60, 2, generator=torch.Generator().manual_seed(0))
    guesses = 0.1 + 0.8 * torch.eye(2)[labels]
    guesses[3] = guesses[3].flip(0)
    smoothed = SmoothedLabels(0.8, 5)
    smoothed.update(features, guesses, torch.empty(0), torch.empty(0, dtype=torch.int64))
    assert torch.equal(smoothed.targets.argmax(dim=1), labels)


def test_the_prior_evens_out_small_gaps_and_believes_large_ones():
    nearly_even = estimate_prior(torch.tensor([0.3, 0.25, 0.25, 0.19, 0.01]), 0.5)
    assert 1 < nearly_even[0] / nearly_even[3] < 1.35  # it was 1.58
    assert nearly_even[4] == pytest.approx(0.01, rel=0.05)
    uneven = torch.tensor([16, 8, 4, 2, 1]) / 31
    assert estimate_prior(uneven, 0.5) == pytest.approx(uneven, abs=1e-6)


def test_alignment_moves_the_most_doubtful_images_first():
    first = torch.cat([torch.linspace(0.99, 0.51, 60), torch.linspace(0.49, 0.01, 40)])
    moved = align(torch.stack([first, 1 - first], dim=1), 1.0).argmax(dim=1)
    assert moved.tolist() == sorted(moved.tolist())
    assert 47 <= moved.sum() <= 53
