import torch

from pacflow.training.centring import centre, domain_gap, guess_classes, nearest_classes


def test_a_class_counts_by_the_root_of_its_size_in_the_centre():
    features = torch.tensor([[0.0]] * 16 + [[3.0], [9.0]])
    assert centre(features, torch.tensor([0] * 16 + [1, 5])) == 12 / (4 + 1 + 1)


def test_the_gap_between_domains_ignores_how_common_each_class_is():
    places = torch.tensor([[0.0], [10.0], [50.0], [90.0]])
    source, target = torch.tensor([0] * 9 + [1, 2]), torch.tensor([0] + [1] * 9 + [3])
    assert domain_gap((places[source], source), (places[target] + 2, target)) == 2
    assert domain_gap((places[:0], source[:0]), (places[target], target)) == 0


def test_classes_are_guessed_from_whichever_domains_have_them():
    source = torch.tensor([[1.0, 0, 0], [0, 1, 0]]), torch.tensor([0, 1])
    labeled = torch.tensor([[0.0, 0, 1]]), torch.tensor([2])
    assert nearest_classes(0.1 + torch.eye(3)[[2, 0, 1]], [source, labeled]).tolist() == [2, 0, 1]


def test_guesses_are_put_right_once_the_domains_are_laid_over_each_other():
    source, truth = (torch.eye(6), torch.arange(6)), [*range(6), *range(6)]
    target = torch.cat([2 * torch.eye(6), torch.eye(6)]) + 1.1 * torch.eye(6)[0]
    nothing = source[0][:0], source[1][:0]
    assert nearest_classes(target, [source]).tolist() == [*range(6), *[0] * 6]
    assert guess_classes(target, source, nothing).tolist() == truth
