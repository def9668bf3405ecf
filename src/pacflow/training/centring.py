"""Where to put the origin of a frozen backbone's features."""

import torch
from torch import Tensor


def balanced_mean(features: Tensor, labels: Tensor) -> Tensor:
    """The mean, with no class counting for more than half. The head sees only directions, so a class that dominated
    the mean would lie around the origin, and point every way."""
    largest = labels == labels.mode().values
    if largest.all() or largest.float().mean() <= 0.5:
        return features.mean(dim=0)
    return (features[largest].mean(dim=0) + features[~largest].mean(dim=0)) / 2


def guess_classes(features: Tensor, domains: list[tuple[Tensor, Tensor]]) -> Tensor:
    """The nearest class mean by cosine. Each domain gives its features and their labels, and counts equally."""
    classes = torch.cat([labels for _, labels in domains]).unique()
    means = []
    for label in classes:
        by_domain = [known[labels == label].mean(dim=0) for known, labels in domains if label in labels]
        means.append(torch.stack(by_domain).mean(dim=0))
    return classes[(features @ torch.nn.functional.normalize(torch.stack(means)).T).argmax(dim=1)]
