import torch

from pacflow.training.axes import fit_axes
from pacflow.training.centring import centre, domain_gap, guess_classes


def test_a_class_counts_by_the_root_of_its_size_in_the_centre():
    features = torch.tensor([[0.0]] * 16 + [[3.0], [9.0]])
    assert centre(features, torch.tensor([0] * 16 + [1, 5])) == 12 / (4 + 1 + 1)


def test_the_gap_between_domains_ignores_how_common_each_class_is():
    places = torch.tensor([[0.0], [10.0], [50.0], [90.0]])
    source, target = torch.tensor([0] * 9 + [1, 2]), torch.tensor([0] + [1] * 9 + [3])
    assert domain_gap((places[source], source), (places[target] + 2, target), places) == 2
    assert domain_gap((places[:0], source[:0]), (places[target], target), places) == 0
    assert domain_gap((places[:1], source[:1]), (places[:0], target[:0]), places[1:3]) == 30


def test_classes_are_guessed_from_whichever_domains_have_them():
    source = torch.tensor([[1.0, 0, 0], [0, 1, 0]]), torch.tensor([0, 1])
    labeled = torch.tensor([[0.0, 0, 1]]), torch.tensor([2])
    assert guess_classes(0.1 + torch.eye(3)[[2, 0, 1]], [source, labeled]).tolist() == [2, 0, 1]


def test_classes_are_guessed_from_amid_them():
    source = torch.tensor([[10.0, 1], [12, -1]]), torch.tensor([0, 1])
    assert guess_classes(torch.tensor([[9.0, 0], [13, 0.5]]), [source]).tolist() == [0, 1]


def test_axes_damp_what_augmentation_changes_and_keep_what_only_an_early_layer_sees():
    draws = torch.Generator().manual_seed(0)
    target = torch.randn(500, 8, generator=draws) * torch.tensor([1, 1, 0, 0, 0.01, 0, 0, 0])
    changes = torch.randn(50, 8, generator=draws) * torch.tensor([1.0, 0, 0, 0, 0, 0, 0, 0])
    axes = fit_axes(target, target[:0], changes, layers=2, whiten=0)
    changed, steady, early = (axes.norm(dim=1) * target.std(dim=0))[[0, 1, 4]]
    assert axes.shape == (8, 4)
    assert changed < steady / 3 < early
