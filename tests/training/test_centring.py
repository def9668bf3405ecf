import torch

from pacflow.training.centring import balanced_mean, guess_classes


def test_no_class_counts_for_more_than_half_of_the_centre():
    features = torch.tensor([[0.0]] * 8 + [[2.0], [6.0]])
    assert balanced_mean(features, torch.tensor([0] * 8 + [1, 2])) == 2
    assert balanced_mean(features, torch.tensor([0] * 4 + [3] * 4 + [1, 2])) == 0.8
    assert balanced_mean(features, torch.zeros(10)) == 0.8


def test_classes_are_guessed_from_whichever_domains_have_them():
    source = torch.tensor([[1.0, 0, 0], [0, 1, 0]]), torch.tensor([0, 1])
    labeled = torch.tensor([[0.0, 0, 1]]), torch.tensor([2])
    assert guess_classes(0.1 + torch.eye(3)[[2, 0, 1]], [source, labeled]).tolist() == [2, 0, 1]
