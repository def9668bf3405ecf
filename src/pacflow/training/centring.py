"""Where to put the origin of a frozen backbone's features, and the source among them, however uneven the classes."""

import torch
import torch.nn.functional as F
from torch import Tensor

Labelled = tuple[Tensor, Tensor]  # features [N, width] and their classes [N]
_ROUNDS = 2
_FEWEST_CLASSES = 6  # among fewer, one misjudged class moves the centre so far that further rounds entrench it


def class_means(features: Tensor, labels: Tensor) -> dict[int, Tensor]:
    return {label: features[labels == label].mean(dim=0) for label in labels.unique().tolist()}


def centre(features: Tensor, labels: Tensor) -> Tensor:
    """A class counts by the square root of its size. The head sees only directions, so a class that dominated the
    mean would lie around the origin, and point every way."""
    weights = torch.bincount(labels)[labels].rsqrt()
    return weights @ features / weights.sum()


def domain_gap(source: Labelled, target: Labelled) -> Tensor | float:
    """From a class's source images to its target ones, averaged over classes. The gap between the domains' own means
    would also hold the difference in how common each class is."""
    starts, ends = class_means(*source), class_means(*target)
    gaps = [ends[label] - start for label, start in starts.items() if label in ends]
    return torch.stack(gaps).mean(dim=0) if gaps else 0.0


def guess_classes(target: Tensor, source: Labelled, labeled: Labelled) -> Tensor:
    """The centre and the gap follow from the guesses, and in turn make them better."""
    guesses = nearest_classes(target, [source, labeled])
    classes = torch.cat([source[1], labeled[1]]).unique()
    for _ in range(_ROUNDS if len(classes) >= _FEWEST_CLASSES else 0):
        origin, gap = centre(target, guesses), domain_gap(source, (target, guesses))
        moved = [(source[0] + gap - origin, source[1]), (labeled[0] - origin, labeled[1])]
        guesses = nearest_classes(target - origin, moved)
    return guesses


def nearest_classes(features: Tensor, domains: list[Labelled]) -> Tensor:
    """The nearest class mean by cosine, with each domain counting equally."""
    means = [class_means(*domain) for domain in domains]
    classes = sorted(set().union(*means))
    sums = [torch.stack([own[label] for own in means if label in own]).sum(dim=0) for label in classes]
    return torch.tensor(classes, device=features.device)[(features @ F.normalize(torch.stack(sums)).T).argmax(dim=1)]
