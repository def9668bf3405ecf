import pytest
import torch

from pacflow.methods.refinement import refine

NOTHING = torch.empty(0), torch.empty(0, dtype=torch.int64)


def narrow_classes(sizes, seed=0):
    """The classes lie apart along one narrow direction, among ten wide ones that say nothing."""
    draws = torch.Generator().manual_seed(seed)
    labels = torch.arange(len(sizes)).repeat_interleave(torch.tensor(sizes))
    features = torch.randn(len(labels), 11, generator=draws)
    features[:, 0] = 2.0 * labels - 1 + 0.1 * features[:, 0]
    return features, labels


@pytest.mark.parametrize("sizes", [(200, 200), (320, 80)])
def test_rounds_find_the_classes_that_a_few_labels_only_hint_at(sizes):
    features, labels = narrow_classes(sizes)
    first, last = (refine(features, narrow_classes((3, 3), 1), NOTHING, 2, rounds, 0) for rounds in (0, 12))
    before, after = ((found.argmax(dim=1) != labels).sum() for found in (first, last))
    assert before >= 20 and after <= before / 2


@pytest.mark.parametrize("images", [1, 2, 40])
@pytest.mark.parametrize("only_source", [False, True])
def test_identical_features_and_a_class_with_no_example_still_give_probabilities(images, only_source):
    examples = torch.zeros(2, 5), torch.tensor([0, 1])
    found = refine(torch.zeros(images, 5), *[examples, NOTHING][:: -1 if only_source else 1], 3, 6, 0.5)
    assert found.sum(dim=1).tolist() == pytest.approx([1] * images)
