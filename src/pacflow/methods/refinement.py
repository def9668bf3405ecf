"""Pseudo-labels that all the other images vouch for: self-training by leave-one-out ridge regression.

A classifier that is fitted to its own guesses learns its mistakes too. Here an image's next label comes from a
regression on every other image, which ridge regression gives in closed form. Unlike a neighbour graph, it finds the
classes even when the directions that part them are narrow ones.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from pacflow.methods.alignment import class_shares, estimate_prior, rescale

Labeled = tuple[Tensor, Tensor]  # features [N, width] and their classes [N]
_RIDGE = 0.04  # times the root of the number of images
_DECAY, _MOST_EXAMPLES = 0.1, 20_000  # of the first guess
_SHARPNESS = 2.6
# The first guess counts in every round, and most among few classes, where many splits would be consistent.
_FIRST_GUESS, _FIRST_GUESS_OF_TWO = 0.2, 1.0
_PRIOR = 0.7  # the power to which a class's share counts; at 0 a rare class swells
_SOURCE_WEIGHT, _SOURCE_IMAGES = 0.1, 5  # the source counts as this share of the target, and so many images a class


def refine(features: Tensor, labeled: Labeled, source: Labeled, classes: int, rounds: int, alignment: float) -> Tensor:
    """Probabilities [N, K] for the unlabelled images."""
    fixed = len(labeled[1])
    known = F.one_hot(labeled[1], classes).float()
    points = torch.cat([labeled[0], features]) if fixed else features
    points = F.normalize(points - points.mean(dim=0))
    points, count = points - points.mean(dim=0), len(points)

    gram = points.T @ points + _RIDGE * count**0.5 * torch.eye(points.shape[1], device=points.device)
    from_source = torch.zeros(points.shape[1], classes, device=points.device)
    if len(source[1]):
        weights = 1 / torch.bincount(source[1])[source[1]]
        weights *= (_SOURCE_WEIGHT * count + _SOURCE_IMAGES * classes) / weights.sum()
        examples = F.normalize(source[0] - weights @ source[0] / weights.sum())
        weighted = (examples - weights @ examples / weights.sum()).T * weights
        gram += weighted @ examples
        from_source.index_add_(1, source[1], weighted)
    solved = torch.linalg.solve(gram, points.T).T
    leverage = ((solved * points).sum(dim=1, keepdim=True) + 1 / count).clamp(max=0.99)

    first = _standardized(_first_logits(features, [domain for domain in (labeled, source) if len(domain[1])], classes))
    guesses, prior = (_SHARPNESS * first).softmax(dim=1), None
    anchor = first.mul_(_FIRST_GUESS + _FIRST_GUESS_OF_TWO * (2 / classes) ** 3)

    def by_the_others(labels: Tensor) -> Tensor:
        """In place where it can be, since each [N, K] table of a large task is over 100 MB."""
        scores = (solved @ (points.T @ labels + from_source)).add_(labels.mean(dim=0))
        scores = _levelled(scores.sub_(leverage * labels).div_(1 - leverage), labels)[fixed:]
        scores = _standardized(scores).add_(anchor).mul_(_SHARPNESS)
        return scores.add_(_PRIOR * (labels.mean(dim=0) + 1e-6).log()).softmax(dim=1)

    for number in range(rounds):
        if alignment and number == 2 * rounds // 3:  # by now the shares are the images' own
            prior = estimate_prior(class_shares(guesses), alignment)
        guesses = by_the_others(torch.cat([known, guesses]))
        if prior is not None:
            guesses = rescale(guesses, prior)
    return guesses


def _first_logits(features: Tensor, domains: list[Labeled], classes: int) -> Tensor:
    """A logistic regression on the labels, in which each domain and each class counts equally."""
    examples, labels = (torch.cat([part[:_MOST_EXAMPLES] for part in parts]) for parts in zip(*domains, strict=True))
    weights = torch.cat([1 / torch.bincount(own[:_MOST_EXAMPLES])[own[:_MOST_EXAMPLES]] for _, own in domains])
    weights /= weights.sum()
    origin = weights @ examples
    examples = F.normalize(examples - origin)
    coefficients = torch.zeros(examples.shape[1], classes, device=examples.device, requires_grad=True)
    optimizer = torch.optim.LBFGS([coefficients], max_iter=40, history_size=10, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimizer.zero_grad()
        errors = F.cross_entropy(10 * examples @ coefficients, labels, reduction="none")
        (total := weights @ errors + _DECAY * coefficients.square().sum() / classes).backward()
        return total

    optimizer.step(loss)
    return F.normalize(features - origin) @ coefficients.detach()


def _standardized(scores: Tensor) -> Tensor:
    scores = scores - scores.mean(dim=1, keepdim=True)
    return scores / (scores.square().mean().sqrt() + 1e-12)


def _levelled(scores: Tensor, labels: Tensor) -> Tensor:
    """Regression shrinks a small or scattered class's scores the most. This undoes most of that."""
    members, others = ((part * scores).sum(dim=0) / (part.sum(dim=0) + 1e-6) for part in (labels, 1 - labels))
    return (scores - others) / (members - others).clamp(min=0.02) ** 0.7
