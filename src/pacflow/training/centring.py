"""Where to put the origin of a frozen backbone's features, and the source among them, however uneven the classes."""

import torch
import torch.nn.functional as F
from torch import Tensor

from pacflow.methods.refinement import Labeled

_AT_ONCE = 16_384  # images, so that a large target is never copied whole


def class_means(features: Tensor, labels: Tensor) -> dict[int, Tensor]:
    return {label: features[labels == label].mean(dim=0) for label in labels.unique().tolist()}


def centre(features: Tensor, labels: Tensor) -> Tensor:
    """A class counts by the square root of its size. The head sees only directions, so a class that dominated the
    mean would lie around the origin, and point every way."""
    weights = torch.bincount(labels)[labels].rsqrt()
    return weights @ features / weights.sum()


def domain_gap(source: Labeled, labeled: Labeled, target: Tensor) -> Tensor | float:
    """From a class's source images to its labelled target ones, averaged over classes. The gap between the domains'
    own means would also hold the difference in how common each class is, so it serves only for want of labels."""
    starts, ends = class_means(*source), class_means(*labeled)
    if not (shared := [label for label in starts if label in ends]):
        return target.mean(dim=0) - source[0].mean(dim=0) if starts else 0.0
    gap = torch.stack([ends[label] - starts[label] for label in shared]).mean(dim=0)
    # A few images differ from their class's mean by chance alone, and that share of the gap is dropped.
    scatter = [
        (source[0][source[1] == k] - starts[k]).square().sum(dim=1).mean() / (labeled[1] == k).sum() for k in shared
    ]
    return gap * (1 - torch.stack(scatter).mean() / len(shared) / (gap.square().sum() + 1e-12)).clamp(min=0)


def guess_classes(target: Tensor, domains: list[Labeled]) -> Tensor:
    """The nearest class mean by cosine, seen from amid the classes."""
    means = [class_means(*domain) for domain in domains]
    origin = torch.stack([mean for own in means for mean in own.values()]).mean(dim=0)
    classes = sorted(set().union(*means))
    # Each domain counts equally.
    sums = [torch.stack([own[label] - origin for own in means if label in own]).sum(dim=0) for label in classes]
    directions = F.normalize(torch.stack(sums)).T
    found = torch.cat([((part - origin) @ directions).argmax(dim=1) for part in target.split(_AT_ONCE)])
    return torch.tensor(classes, device=target.device)[found]
