"""Which images are most worth labelling next."""

from collections.abc import Sequence

import numpy as np
import torch.nn.functional as F

from pacflow.methods.neighbours import nearest
from pacflow.models.inference import Inference

_REACH = 20  # neighbours


def most_useful(model: Inference, images: Sequence[str], with_labels: Sequence[str], count: int) -> list[int]:
    """Positions in `images`, best first.

    A label teaches the model about the image's neighbours too. So each pick is the image whose neighbourhood holds the
    most doubt that no labelled or earlier picked image covers.
    """
    if count >= len(images) or not count:
        return list(range(len(images)))[:count]
    raw = model.cache.features([*images, *with_labels])
    points = F.normalize(raw - raw.mean(dim=0))
    best_two = np.sort(model.probabilities(images), axis=1)[:, -2:]
    doubt = 1 - (best_two[:, 1] - best_two[:, 0]) + 1e-6

    likeness, neighbours = (each.numpy() for each in nearest(points, min(_REACH, len(images)), points[: len(images)]))
    covered = np.zeros(len(images))
    np.maximum.at(covered, neighbours[len(images) :], likeness[len(images) :])
    neighbours, likeness, picks = neighbours[: len(images)], likeness[: len(images)], list[int]()
    for _ in range(count):
        gains = (doubt[neighbours] * (likeness - covered[neighbours]).clip(min=0)).sum(axis=1)
        gains[picks] = -1
        picks.append(pick := int(gains.argmax()))
        np.maximum.at(covered, neighbours[pick], likeness[pick])
    return picks
